"""The report on a job: what it costs, and the best changes. It has none of the job's commands."""

from dashboard.presentation.jobs import audit
from dashboard.presentation.jobs.plan import paid_headline, paid_notes, plan_headline, plan_notes
from dashboard.presentation.jobs.plan_backends import backend_table
from dashboard.presentation.jobs.plan_bars import ChangeBars
from dashboard.presentation.jobs.plan_changes import framework_setting
from dashboard.presentation.report_file import report_file
from measurements.answers import Plan

MOST_CHANGES = 3


def plan_report(plan: Plan, toolbar: dict[str, str] | None = None) -> str:
    job, best, answer = plan.job, plan.changes[:MOST_CHANGES], plan_headline(plan)
    settings = dict.fromkeys(filter(None, (framework_setting(plan, each.change) for each in best)))
    runs = {each.switch.run for each in plan.backends if each.switch}
    context = {
        "plan": plan,
        "paid": paid_headline(plan),
        "answer": answer.title,
        "bars": (best or plan.ceilings) and ChangeBars(plan, MOST_CHANGES),
        "advice": [*(settings if best else answer.details), *plan_notes(plan)],
        "size": audit.size_of(job.audit),
        "phases": audit.phase_table(job.audit),
        "remarks": [*[audit.EXAMPLE_NOTE] * job.is_example, *paid_notes(plan), *audit.unrecorded(job.audit)],
        "backends": backend_table(plan),
        "runs": sorted(runs, key=lambda run: run.measured_at, reverse=True),
    }
    return report_file("report/job.html", context, toolbar)
