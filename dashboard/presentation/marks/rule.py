"""Where a mark is said: above a table, on its row, or on request."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from dashboard.presentation.marks.kinds import Mark, Marked, Weight

Note = TypeVar("Note", bound=Hashable)

_GRAVITY = {mark: place for place, mark in enumerate(Mark)}


def shown(marks: Iterable[Marked]) -> list[Marked]:
    """Beside a name: whose figure it is, and the gravest caveat."""
    ordered = sorted(marks, key=lambda each: _GRAVITY[each.mark])
    caveats = [each for each in ordered if each.mark.weight is Weight.CAVEAT]
    return [each for each in ordered if each.mark.weight is Weight.SOURCE] + caveats[:1]


def across(columns: Mapping[str, Sequence[Marked]]) -> list[Marked]:
    """The marks of a row that has a result in each column. One that not all of them have names its column."""
    everywhere = _shared(columns.values())
    merged: dict[Marked, Marked] = {}
    for column, marks in columns.items():
        for each in marks:
            placed = each if _bare(each) in everywhere else each._replace(where=column)
            merged.setdefault(_bare(placed), placed)
    return list(merged.values())


class Marking:
    """The marks of one table."""

    def __init__(self, rows: Iterable[tuple[str, Sequence[Marked]]], explained: bool = True) -> None:
        """The rows that have figures, by name. With nothing said above, “reference” stays on each."""
        self._rows = list(rows)
        shared = _shared(marks for _, marks in self._rows) if len(self._rows) > 1 else []
        self.common = [
            each for each in shared if each.is_caveat or (explained and each.mark is Mark.REFERENCE)
        ]

    def above(self) -> list[str]:
        """What holds for every row."""
        return [
            f"Every backend with a result {each.mark.predicate}{f' ({each.where})' if each.where else ''}."
            for each in self.common
        ]

    def on_row(self, marks: Iterable[Marked]) -> list[Marked]:
        return shown(each for each in marks if _bare(each) not in self.common)

    def on_request(self) -> list[tuple[Marked, str]]:
        """Every mark, with the names that carry it."""
        names = _names_by_note(self._rows)
        return [(each, names[each]) for each in sorted(names, key=lambda each: _GRAVITY[each.mark])]


def grouped_notes(notes_by_name: Iterable[tuple[str, Iterable[str]]]) -> list[str]:
    """Each note once, after the names that it holds for."""
    return [f"{names}: {note}" for note, names in _names_by_note(notes_by_name).items()]


def _names_by_note(notes_by_name: Iterable[tuple[str, Iterable[Note]]]) -> dict[Note, str]:
    holders: dict[Note, dict[str, None]] = {}
    for name, notes in notes_by_name:
        for note in notes:
            holders.setdefault(note, {})[name] = None
    return {note: ", ".join(names) for note, names in holders.items()}


def _shared(lists: Iterable[Sequence[Marked]]) -> list[Marked]:
    first, *others = [list(map(_bare, marks)) for marks in lists] or [[]]
    return [each for each in dict.fromkeys(first) if all(each in marks for marks in others)]


def _bare(marked: Marked) -> Marked:
    return marked._replace(note="")
