"""The report to send to someone else: one HTML file that needs no network, no server and no script."""

from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup
from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils import timezone

from dashboard.presentation.exhibit import Cell, Row, Table
from dashboard.presentation.jobs import audit as jobs
from dashboard.presentation.jobs.replays import REPLAY_CAVEAT, replay_sentences, replay_table
from dashboard.presentation.marks import grouped_notes, mark_notes, marks_of
from dashboard.presentation.tax.bars import TaxBars
from dashboard.presentation.tax.decision import Decision
from dashboard.presentation.tax.recommendation import NO_RECOMMENDATION
from dashboard.presentation.tax.savings import hosts_text
from dashboard.presentation.tax.tables import tax_marks, whole_of
from dashboard.presentation.timings.capacity import LIMIT_NAMES, capacity_text, workload_text
from dashboard.presentation.timings.headline import Headline
from measurements import units
from measurements.jobs.models import Job
from measurements.jobs.replays import outcomes_of
from measurements.selection.replayed import latest_replay
from measurements.selection.taxes import Taxed

STYLESHEETS = ("envtax", "pages", "tax", "report")
MOST_FINDINGS = 3


def recommendation_of(decision: Decision | None) -> Headline:
    if decision:
        return decision.recommendation()
    advice = "To compare backends, run `envtax measure BACKEND...`, and then make the report again."
    return Headline(f"{NO_RECOMMENDATION}: no backend has been measured.", [advice])


def html_report(decision: Decision | None, job: Job | None, toolbar: dict[str, str] | None = None) -> str:
    """Without a decision it holds only the job. `toolbar` has the links of a report that the site shows."""
    context: dict[str, Any] = {
        "style": "\n".join(_stylesheet(name) for name in STYLESHEETS),
        "made_at": timezone.now(),
        "toolbar": toolbar,
        "recommendation": recommendation_of(decision),
        **(_of_decision(decision) if decision else {}),
        **(_of_job(job, decision) if job else {}),
    }
    page = BeautifulSoup(render_to_string("report/report.html", context), "html.parser")
    # The site's own tables link to its pages, which the reader of a file may not be able to reach.
    for link in page.select("main a"):
        link.name = "span"
        del link["href"]
    return str(page)


def _stylesheet(name: str) -> str:
    return Path(str(finders.find(f"envtax/{name}.css"))).read_text(encoding="utf-8")


def _of_decision(decision: Decision) -> dict[str, Any]:
    taxes = decision.taxes
    bars = TaxBars({f"Share of {whole_of(taxes.asked)}": taxes})
    taxed = [(table, each) for table in taxes.with_rest() for each in table.taxed]
    marks = {each: [*marks_of(each.result.participant), *tax_marks(each, table)] for table, each in taxed}
    runs = {source.run for each in marks for source in each.sources}
    return {
        "decision": decision,
        "taxes": taxes,
        "bars": bars,
        "cold_share": f"{taxes.asked.cold_share * 100:g}%",
        "reliability": _reliability(decision),
        "runs": sorted(runs, key=lambda run: run.measured_at, reverse=True),
        "differences": taxes.results.differences(taxes.case),
        "meanings": {
            mark.text: mark.mark.meaning for each in marks.values() for mark in each if mark.is_caveat
        },
        "notes": grouped_notes((each.name, mark_notes(found)) for each, found in marks.items()),
    }


def _of_job(job: Job, decision: Decision | None) -> dict[str, Any]:
    audit, replay = job.audit, latest_replay(job)
    outcomes = outcomes_of(replay) if replay else []
    said = " ".join(recommendation_of(decision).details)
    return {
        "job": job,
        "job_headline": jobs.headline(audit),
        "job_size": jobs.size_of(audit),
        "job_remarks": [
            *[jobs.EXAMPLE_NOTE] * job.is_example,
            *jobs.remarks(audit),
            *jobs.retries(job.skipped.get("retried", 0)),
            *(
                each.text
                for each in audit.findings[:MOST_FINDINGS]
                if not (each.command or each.text in said)
            ),
        ],
        "job_shares": {phase: units.share(share) for phase, share in audit.shares.items()},
        "profile_note": jobs.profile_note(audit, bool(decision and decision.taxes.case.is_replay)),
        "replay_run": replay and replay.run,
        "replay": replay and outcomes and replay_table(replay.run, outcomes),
        "replay_remarks": [*(text for each in outcomes for text in replay_sentences(each)), REPLAY_CAVEAT],
    }


def _reliability(decision: Decision) -> Table:
    """Of the real systems, or of all where there is none."""
    everyone = list(decision.taxes.for_everyone().values())
    real = [(taxes, result) for taxes, result in everyone if not result.is_reference]
    rows = [
        Row(result, [*_failure_cells(each), *_capacity_cells(each, decision)])
        if (each := taxes.of(result))
        else Row(result, why_empty=taxes.untaxed[result])
        for taxes, result in real or everyone
    ]
    headings = ["failed trials", "tax without failures", "capacity of one host", "hosts needed"]
    return Table(
        "Capacity is the most rollouts that ran at once within the limits of a search", headings, rows
    )


def _failure_cells(each: Taxed) -> list[Cell]:
    tax = each.tax
    failed = Cell(f"{tax.failed:,} of {tax.trials:,}", tone="bad" if tax.failed else "")
    return [failed, Cell(units.share(tax.without_failures))]


def _capacity_cells(each: Taxed, decision: Decision) -> list[Cell]:
    if not (need := decision.needs.get(each)):
        return [Cell("not measured", tone="muted"), Cell()]
    search = need.search
    assert search.limited_by
    unlike = f"the search differs in {', '.join(need.unlike)}" if need.unlike else ""
    return [
        Cell(capacity_text(search), f"limited by {LIMIT_NAMES[search.limited_by]}\n{workload_text(search)}"),
        Cell(hosts_text(need), unlike),
    ]
