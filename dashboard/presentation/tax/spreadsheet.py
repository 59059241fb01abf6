"""A table of taxes as CSV: a row for each backend, with the inputs that its figures come from."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict

from dashboard.presentation.tax.decision import Decision
from dashboard.presentation.tax.tables import caveats_of
from dashboard.presentation.tax.text import TaxReport
from measurements.formats.cells import cells
from measurements.selection.cases import CASE_FIELDS
from measurements.selection.result import Result
from measurements.selection.taxes import Taxes
from measurements.tax import sandboxes_needed

COLUMNS = (
    *("backend", "tax", "low", "high", "at_least", "overhead", "overhead_low", "overhead_high"),
    *("work_share", "startup_share", "exec_share", "teardown_share", "command_overhead_share"),
    *("without_failures", "iteration_seconds", "trials", "failed", "current"),
    *("gpu_hours_a_day", "gpu_hours_a_day_low", "gpu_hours_a_day_high"),
    *("saved_a_day", "saved_a_day_low", "saved_a_day_high"),
    *("sandboxes_needed", "sandboxes_saved", "capacity", "hosts_needed"),
    *("turns", "model_seconds", "spread", "train_seconds", "rollouts", "cold_share"),
    *("gpus", "price", "per_minute", "sandbox_price"),
    *(*CASE_FIELDS, "run", "group", "marks", "caveats", "why_no_result", "commands_per_turn"),
)

Row = dict[str, object]


def tax_csv(rows: Iterable[Row]) -> Iterator[bytes]:
    lines = [COLUMNS, *(map(row.get, COLUMNS) for row in rows)]
    return (f"{cells(line)}\n".encode() for line in lines)


def rows_of(decision: Decision, results: Iterable[Result] | None = None) -> Iterator[Row]:
    """By default, of the whole table."""
    taxes, current, fleet = decision.taxes, decision.current, decision.fleet
    report = TaxReport(taxes, current.name if current else None, fleet, decision.per_minute)
    shared = {"per_minute": decision.per_minute, **asdict(taxes.case), **(asdict(fleet) if fleet else {})}
    if current and (fleet or decision.per_minute is not None):
        shared["current"] = current.name
    for result in taxes.in_order() if results is None else results:
        row = report.figures(result)
        row |= shared | (row["profile"] or taxes.asked.model_dump()) | {"marks": "; ".join(row["marks"])}
        if each := taxes.of(result):
            row["caveats"] = "; ".join(caveats_of(each))
            row["sandbox_price"] = each.candidate.sandbox_price
            if row["exec_share"] is not None:
                row["command_overhead_share"] = each.parts["command overhead"]
            rate = decision.per_minute if taxes.asked.rollouts == 1 else None
            if rate is not None and current and each in taxes.comparable_with(current):
                row["sandboxes_needed"] = sandboxes_needed(each.tax, rate)
                row["sandboxes_saved"] = taxes.sandboxes_saved(current, each, rate)
        yield row


def rows_of_bars(columns: Iterable[Taxes]) -> Iterator[Row]:
    """A row for each bar of the front page's chart."""
    for column in columns:
        for taxes, result in column.for_everyone().values():
            yield from rows_of(Decision(taxes), [result])
