"""Plain text for a terminal or a log."""

from collections.abc import Iterable, Sequence

from django.utils.text import Truncator
from rich.cells import cell_len

from dashboard.presentation.marks import mark_texts as mark_texts
from dashboard.presentation.timings.steps import step_tables
from measurements.models import Run
from measurements.selection.likeness import Differences
from measurements.selection.result import Result

COMMAND_WIDTH = 60


def printable(text: str) -> str:
    """A backend's error may hold line breaks and escape codes, which must not drive the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """One line a row, never wrapped or cut, so that `grep` finds a whole result."""
    lines = [header, *rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    return [
        "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)
        ).rstrip()
        for line in lines
    ]


def as_text(lines: Iterable[str]) -> str:
    return "\n".join(map(printable, lines))


def step_lines(results: Sequence[Result]) -> list[str]:
    lines = []
    for steps in step_tables(results):
        rows = [
            [row.name, *(cell.plain for cell in row.cells), Truncator(row.command).chars(COMMAND_WIDTH)]
            for row in steps.rows
        ]
        header = ["step", *(result.name for result in steps.results), "command"]
        lines += ["", f"{steps.caption}:", *table(header, rows)]
    return lines


def difference_lines(differences: Iterable[tuple[Run, Run, Differences]]) -> list[str]:
    return [
        f"Runs {first} and {other} are not ranked together, because they differ in: "
        + "; ".join(f"{name} ({ours} against {theirs})" for name, (ours, theirs) in found.items())
        for first, other, found in differences
    ]


def status_of(run: Run) -> str:
    """As it follows the run's name in a sentence."""
    if run.every_trial_failed:
        return f"ended, but {run.shown_status}"
    return "failed" if run.status == Run.Status.FAILED else f"is {run.status}"


def status_with_error(run: Run) -> str:
    return f"{status_of(run)}: {run.error}" if run.error else status_of(run)


def run_notes(run: Run) -> list[str]:
    if run.status == Run.Status.FINISHED:
        return []
    return [f"Run {run} {status_of(run)}, so its results are incomplete."]
