"""Plain text for a terminal or a log."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from dashboard.marks import marks_of
from measurements.models import Participant, Run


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


def marks(participant: Participant) -> list[str]:
    link = participant.run.conditions.link
    return [
        f"{mark.text} {link}" if mark.text == "limited link" else mark.text for mark in marks_of(participant)
    ]


def run_notes(run: Run) -> list[str]:
    if run.status == Run.Status.FINISHED:
        return []
    return [f"Run {run} is {run.status}, so its results are not whole."]
