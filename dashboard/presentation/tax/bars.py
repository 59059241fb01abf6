"""Each backend's tax beside a drawing of it. It is a table, so it needs no script and it prints."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

from django.utils.text import get_text_list

from dashboard.presentation.marks import Mark, Marked, Marking, across, marks_of
from dashboard.presentation.table import Cell
from dashboard.presentation.tax.headline import commands_of, images_of
from dashboard.presentation.tax.tables import caveat_sentences, interval_text, tax_cell, tax_marks, whole_of
from measurements import units
from measurements.samples import CACHES
from measurements.selection.result import Result
from measurements.selection.taxes import PARTS, Entry, Taxed, Taxes, side_by_side

REFERENCES = "Reference backends"
_FAMILIES = (Mark.REFERENCE, Mark.REAL)

Drawn = TypeVar("Drawn")


class Segment(NamedTuple):
    part: str
    text: str
    percent: str
    """Of its bar's length."""


class Bar(NamedTuple):
    segments: list[Segment]
    length: str
    """As a fraction of the longest bar."""

    @property
    def description(self) -> str:
        return ", ".join(segment.text for segment in self.segments) or "no time"


class TaxRow(NamedTuple, Generic[Drawn]):
    result: Result
    marks: list[Marked]
    cells: list[tuple[Cell, Drawn | None]]
    is_apart: bool
    """It ran no real commands, where the others did."""


@dataclass(frozen=True)
class TaxRows(ABC, Generic[Drawn]):
    """templates/tax/rows.html shows them."""

    columns: Sequence[Taxes]
    """All their drawings share one scale."""

    @abstractmethod
    def drawing(self, each: Taxed) -> Drawn: ...

    @cached_property
    def entries(self) -> list[list[Entry]]:
        return side_by_side(self.columns)

    @cached_property
    def taxed(self) -> list[Taxed]:
        by_column = chain.from_iterable(zip(*self.entries, strict=True))
        return [each for entry in by_column if (each := entry.taxed)]

    @cached_property
    def marking(self) -> Marking:
        rows = (row for row in self._rows if any(figure.sources for figure, _ in row.cells))
        return Marking((row.result.name, row.marks) for row in rows)

    def commands(self) -> str:
        first, last = self.columns[0], self.columns[-1]
        commands = commands_of(first.case)
        if last.cases != first.cases:
            commands += f" when warm, and with {commands_of(last.case)} when cold"
        return commands

    def headings(self) -> list[str]:
        return [images_of(each.asked) for each in self.columns]

    def caveats(self) -> list[str]:
        """Those of the taxes. The table of all figures has those of the overhead."""
        return caveat_sentences(self.taxed, with_overhead=False)

    def groups(self) -> list[tuple[str, list[TaxRow[Drawn]]]]:
        """Real systems first. Each row has only the marks that it shows."""
        are_known = all(row.result.participant.family for row in self._rows)
        real = "Real systems" if are_known else "Real and imported systems"
        groups: dict[str, list[TaxRow[Drawn]]] = {}
        for row in sorted(self._rows, key=_place):
            title = REFERENCES if row.result.is_reference else real
            if row.is_apart:
                title += ", with trivial commands only: not comparable with the others"
            elif row.result.is_reference:
                title += ": our own small implementations, not the vendors’ systems"
            groups.setdefault(title, []).append(row._replace(marks=self.marking.on_row(row.marks)))
        return list(groups.items())

    @cached_property
    def _rows(self) -> list[TaxRow[Drawn]]:
        return list(map(self._row, self.entries))

    def _row(self, entries: list[Entry]) -> TaxRow[Drawn]:
        cells: list[tuple[Cell, Drawn | None]] = []
        marks = {}
        for taxes, result in entries:
            if not (each := taxes.of(result)):
                cells.append((Cell(result.absence().brief or "no result", taxes.untaxed[result]), None))
                continue
            interval = interval_text(each.tax.tax, each.tax.low, each.tax.high)
            cells.append((tax_cell(each, detail=interval), self.drawing(each)))
            found = [*marks_of(result.participant), *tax_marks(each, taxes)]
            found += [Marked(Mark.OTHER_CONDITIONS)] * bool(result.group)
            # A group's title says the family.
            marks[CACHES[taxes.asked.cold_share == 1]] = [one for one in found if one.mark not in _FAMILIES]
        is_apart = any(taxes not in self.columns for taxes, _ in entries)
        return TaxRow(entries[0].result, across(marks), cells, is_apart)


class TaxBars(TaxRows[Bar]):
    """A bar of the tax's parts. templates/tax/bars.html shows them."""

    parts = PARTS

    def caption(self) -> str:
        return (
            f"Shares of {whole_of(self.columns[0].asked)} with 95% intervals, measured with {self.commands()}"
        )

    def caveats(self) -> list[str]:
        caveats = super().caveats()
        fastest = (name for each in self.taxed if each.overhead.work for name in each.overhead.work.backends)
        if names := get_text_list(list(dict.fromkeys(fastest)), "and"):
            return [*caveats, f"Own work is the commands’ shortest time, here on {names}."]
        return [*caveats, "With one backend, all of the commands’ time counts as own work."]

    def drawing(self, each: Taxed) -> Bar:
        tax, longest = each.tax, max(other.tax.tax for other in self.taxed)
        segments = [
            Segment(part, f"{part}: {units.share(share)}", f"{100 * share / tax.tax:.2f}")
            for part, share in each.parts.items()
            if share > 0
        ]
        return Bar(segments, f"{tax.tax / longest if longest else 0:.4f}")


def _place(row: TaxRow[Drawn]) -> tuple[bool, ...]:
    return row.result.is_reference, row.is_apart, row.result.is_floor
