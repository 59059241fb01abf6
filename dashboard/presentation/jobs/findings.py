"""A job's findings, for its page and for the terminal."""

from collections.abc import Iterator

from measurements import units
from measurements.answers.plan import Plan
from measurements.jobs.audit import Audit
from measurements.jobs.findings.finding import Finding
from measurements.jobs.schedule.ranking import WORTH_CHANGING

NOTHING_FOUND = f"The log shows no one fix that would save {WORTH_CHANGING:.0%} of the time."


def ranked(audit: Audit) -> list[tuple[int, Finding]]:
    """Each after its number among all of the job's findings."""
    return [(number, each) for number, each in enumerate(audit.findings, 1) if each.kind != "lost"]


def lost(audit: Audit) -> list[tuple[int, Finding]]:
    return [(number, each) for number, each in enumerate(audit.findings, 1) if each.kind == "lost"]


def saving(finding: Finding, plan: Plan) -> str:
    """Or, where the log has no totals, the time that it took."""
    if finding.saved is None:
        return units.period(finding.seconds)
    a_day = plan.a_day(finding.saved) if plan.job.audit.saves_job_time else None
    money = "" if a_day is None else f", or {units.amount(a_day)} per day"
    return f"{'Up to ' * finding.is_upper_bound}{units.share(finding.saved)}{money}"


def saving_note(audit: Audit) -> str:
    return f"Each figure is {_meaning(audit)}. They can overlap."


def finding_lines(plan: Plan) -> Iterator[str]:
    audit = plan.job.audit
    if found := ranked(audit):
        yield from ("", f"What to fix first, with {_meaning(audit)}:")
    for number, each in found:
        program = f" Program: {each.command}" if each.command else ""
        yield f"{number}. {saving(each, plan)}: {each.text}{program}"
    if found := lost(audit):
        yield from ("", *(each.text for _, each in found))


def _meaning(audit: Audit) -> str:
    if all(each.saved is None for each in audit.findings):
        return "the time that the problem took"
    return f"the share of the {'job’s' if audit.saves_job_time else 'rollouts’'} time that the fix would save"
