"""Plain text for a terminal or a log."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from dashboard.presentation.marks import marks_of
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
    texts = [
        f"{each.text} {link}" if each.text == "limited link" else each.text for each in marks_of(participant)
    ]
    ran = bool(participant.recorded_facts) and not participant.problem
    return [*texts, "teardown unverified"] if ran and not participant.teardown_verified else texts


def status_of(run: Run) -> str:
    """As it follows the run's name in a sentence."""
    return "failed" if run.status == Run.Status.FAILED else f"is {run.status}"


def run_notes(run: Run) -> list[str]:
    if run.status == Run.Status.FINISHED:
        return []
    return [f"Run {run} {status_of(run)}, so its results are not whole."]
