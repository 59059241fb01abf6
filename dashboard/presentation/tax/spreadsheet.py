"""A table of taxes as CSV: a row for each backend, with the inputs that its figures come from."""

from collections.abc import Collection, Iterable, Iterator

from dashboard.presentation.tax.figures import flat_figures, recommendation_figures
from dashboard.presentation.tax.tables import caveats_of
from measurements.answers import Answer
from measurements.formats.cells import cells
from measurements.samples import CASE_FIELDS
from measurements.selection.result import Result
from measurements.selection.taxes import Entry, side_by_side

_OF_THE_RECOMMENDATION = (
    *("text", "backend", "support", "gaps", "shell_from", "shell_is_measured", "extra_sandboxes"),
    *("shell_gpu_hours_a_day", "shell_saved_a_day"),
    *(
        name + end
        for name in ("saved", "shell_saved", "gpu_hours_a_day", "saved_a_day")
        for end in ("", "_low", "_high")
    ),
)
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
    *("isolation", "not_recommended", "saving_is_upper_bound", "extra_sandboxes"),
    *(f"recommendation_{name}" for name in _OF_THE_RECOMMENDATION),
)


def tax_csv(answer: Answer) -> Iterator[bytes]:
    return csv_lines(_rows(answer).values())


def halves_csv(halves: Collection[Answer]) -> Iterator[bytes]:
    """The figures that the front page shows."""
    shown = {entry for row in side_by_side([half.taxes for half in halves]) for entry in row}
    answers = (answer for half in halves for answer in (half, half.rest) if answer)
    return csv_lines(row for answer in answers for entry, row in _rows(answer).items() if entry in shown)


def csv_lines(rows: Iterable[dict[str, object]]) -> Iterator[bytes]:
    lines = [COLUMNS, *(map(row.get, COLUMNS) for row in rows)]
    return (f"{cells(line)}\n".encode() for line in lines)


def _rows(answer: Answer) -> dict[Entry, dict[str, object]]:
    advice = recommendation_figures(answer)
    advice["gaps"] = "; ".join(advice["gaps"])
    shared = {f"recommendation_{name}": value for name, value in advice.items()}
    return {Entry(answer.taxes, each): _row(answer, each) | shared for each in answer.taxes.in_order()}


def _row(answer: Answer, result: Result) -> dict[str, object]:
    question, row = answer.question, flat_figures(answer, result)
    row |= answer.case.keys
    row |= row["profile"] or answer.profile.model_dump()
    row |= {"gpus": question.gpus, "price": question.price, "per_minute": question.per_minute}
    row |= {"current": answer.current and answer.current.name, "marks": "; ".join(row["marks"])}
    if each := answer.taxes.of(result):
        row["caveats"] = "; ".join(caveats_of(each))
        row["sandbox_price"] = each.candidate.sandbox_price
        if row["exec_share"] is not None:
            row["command_overhead_share"] = each.parts["command overhead"]
    return row
