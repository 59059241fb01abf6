"""The report on an assumed workload."""

from typing import Any

from dashboard.presentation.links import answer_command
from dashboard.presentation.report_file import report_file
from dashboard.presentation.table import Cell, Row, Table
from dashboard.presentation.tax.bars import TaxBars
from dashboard.presentation.tax.job_workload import job_note
from dashboard.presentation.tax.recommendation import recommendation_of, ruled_out
from dashboard.presentation.tax.savings import hosts_table, sandbox_table
from dashboard.presentation.tax.sensitivity import sweep_tables
from measurements import units
from measurements.answers import Answer
from measurements.selection.taxes import Taxed


def html_report(answer: Answer | None, toolbar: dict[str, str] | None = None) -> str:
    context = {"recommendation": recommendation_of(answer), **(_of_answer(answer) if answer else {})}
    return report_file("report/workload.html", context, toolbar)


def _of_answer(answer: Answer) -> dict[str, Any]:
    bars, advice = TaxBars([answer.taxes]), answer.recommendation
    runs = {source.run for each in bars.taxed for source in each.sources}
    return {
        "answer": answer,
        "job_note": job_note(answer),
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
