"""An episode step by step: a row for each command, and a column for each backend."""

from collections.abc import Sequence

from dashboard.presentation.table import Cell, Row, Table
from measurements import units
from measurements.selection.result import Result

# A longer table is not read. The samples CSV has every step.
MOST_STEPS = 40


def step_tables(results: Sequence[Result]) -> list[Table]:
    """One for each group that has steps, since groups may have run different ones."""
    by_group: dict[int, list[Result]] = {}
    for result in results:
        if result.steps:
            by_group.setdefault(result.group, []).append(result)
    return list(map(_table, by_group.values()))


def _table(results: list[Result]) -> Table:
    longest: dict[int, float] = {}
    commands: dict[int, str] = {}
    for step in (step for result in results for step in result.steps.values()):
        longest[step.number] = max(longest.get(step.number, 0), step.median_ms or 0)
        commands[step.number] = commands.get(step.number) or step.command
    odd = {step.number for result in results for step in result.odd_steps}
    shown = sorted(longest, key=lambda number: (number not in odd, -longest[number]))[:MOST_STEPS]
    rows = [
        Row(str(number or "verifier"), [_cell(each, number) for each in results], command=commands[number])
        for number in sorted(shown, key=lambda number: (not number, number))
    ]
    caption = "The median time of each command"
    if len(shown) < len(longest):
        caption = f"The median time of the slowest {len(shown)} of {len(longest):,} commands"
    return Table(caption, [result.name for result in results], rows, corner="command")


def _cell(result: Result, number: int) -> Cell:
    step = result.steps.get(number)
    if step is None:
        return Cell("not reached", tone="muted")
    is_odd = step in result.odd_steps
    details = [f"exit {step.exit_text}"] if is_odd or any(step.exit_codes) else []
    details += [f"{step.failed:,} of {step.trials:,} failed"] if step.failed else []
    text = "failed" if step.failed == step.trials else "not timed"
    if step.median_ms is not None:
        text = units.duration(step.median_ms)
    tone = "bad" if step.failed else "warn" if is_odd else ""
    return Cell(text, ", ".join(details), result.series, "step" if number else "verify", tone)
