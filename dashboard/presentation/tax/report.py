"""The report to send to someone else: one HTML file that needs no network, no server and no script."""

from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup
from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils import timezone

from dashboard.presentation.jobs import audit as jobs
from dashboard.presentation.jobs.replays import REPLAY_CAVEAT, replay_sentences, replay_table
from dashboard.presentation.links import answer_command
from dashboard.presentation.table import Cell, Row, Table
from dashboard.presentation.tax.bars import TaxBars
from dashboard.presentation.tax.recommendation import recommendation_of, ruled_out
from dashboard.presentation.tax.savings import hosts_table, sandbox_table
from dashboard.presentation.tax.sensitivity import sweep_tables
from measurements import units
from measurements.answers import Answer
from measurements.jobs.models import Job
from measurements.jobs.replays import replay_results
from measurements.selection.replayed import latest_replay
from measurements.selection.taxes import Taxed

STYLESHEETS = ("envtax", "pages", "tax", "report")
MOST_FINDINGS = 3


def html_report(answer: Answer | None, job: Job | None, toolbar: dict[str, str] | None = None) -> str:
    """Without an answer it holds only the job. `toolbar` has the links of a report that the site shows."""
    context: dict[str, Any] = {
        "style": "\n".join(_stylesheet(name) for name in STYLESHEETS),
        "made_at": timezone.now(),
        "toolbar": toolbar,
        "recommendation": recommendation_of(answer),
        **(_of_answer(answer) if answer else {}),
        **(_of_job(job, answer) if job else {}),
    }
    page = BeautifulSoup(render_to_string("report/report.html", context), "html.parser")
    # The site's own tables link to its pages, which the reader of a file may not be able to reach.
    for link in page.select("main a"):
        link.name = "span"
        del link["href"]
    return str(page)


def _stylesheet(name: str) -> str:
    return Path(str(finders.find(f"envtax/{name}.css"))).read_text(encoding="utf-8")


def _of_answer(answer: Answer) -> dict[str, Any]:
    bars, advice = TaxBars([answer.taxes]), answer.recommendation
    runs = {source.run for each in bars.taxed for source in each.sources}
    return {
        "answer": answer,
        "ruled_out": advice and ruled_out(advice),
        "sandboxes": sandbox_table(answer),
        "bars": bars,
        "sweeps": sweep_tables(answer),
        "failures": _failures(answer),
        "hosts": answer.needs and hosts_table(answer.needs),
        "marks": [(each, names) for each, names in bars.marking.on_request() if each.is_caveat or each.note],
        "differences": answer.results.differences(answer.case),
        "runs": sorted(runs, key=lambda run: run.measured_at, reverse=True),
        "command": answer_command(answer),
    }


def _of_job(job: Job, answer: Answer | None) -> dict[str, Any]:
    audit, replay = job.audit, latest_replay(job)
    replayed = replay_results(replay) if replay else []
    said = " ".join(recommendation_of(answer).details)
    findings = [
        each.text for each in audit.findings[:MOST_FINDINGS] if not (each.command or each.text in said)
    ]
    return {
        "job": job,
        "job_headline": jobs.headline(audit),
        "job_size": jobs.size_of(audit),
        "job_remarks": [*[jobs.EXAMPLE_NOTE] * job.is_example, *jobs.remarks(job), *findings],
        "job_shares": {phase: units.share(share) for phase, share in audit.shares.items()},
        "profile_note": jobs.profile_note(audit, bool(answer and answer.case.is_replay)),
        "replay_run": replay and replay.run,
        "replay": replay and replayed and replay_table(replay.run, replayed),
        "replay_remarks": [*replay_sentences(replayed), REPLAY_CAVEAT],
    }


def _failures(answer: Answer) -> Table:
    """Of the real systems, or of all where there is none."""
    everyone = list(answer.taxes.for_everyone().values())
    real = [(taxes, result) for taxes, result in everyone if not result.is_reference]
    rows = [
        Row(result, _failure_cells(each))
        if (each := taxes.of(result))
        else Row(result, why_empty=taxes.untaxed[result])
        for taxes, result in real or everyone
    ]
    return Table(
        "The tax counts the time that failures lost", ["failed trials", "tax without failures"], rows
    )


def _failure_cells(each: Taxed) -> list[Cell]:
    tax = each.tax
    failed = Cell(f"{tax.failed:,} of {tax.trials:,}", tone="bad" if tax.failed else "")
    return [failed, Cell(units.share(tax.without_failures))]
