"""Each backend's tax as a bar of its parts. It is a table, so it needs no script and it prints."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.utils.text import get_text_list

from dashboard.presentation.exhibit import Cell
from dashboard.presentation.marks import Mark, Marked, across, marks_of, shown
from dashboard.presentation.tax.tables import caveat_sentences, interval_text, tax_cell, tax_marks, tax_text
from measurements import units
from measurements.selection.result import Result
from measurements.selection.taxes import PARTS, Taxed, Taxes

LIFECYCLE_ONLY = Marked(Mark.LIFECYCLE_ONLY)
REFERENCE_TITLE = "Reference backends: our own small models, not the vendors’ systems"


class Segment(NamedTuple):
    part: str
    text: str
    percent: str
    """Of its bar's length."""


class Bar(NamedTuple):
    figure: Cell
    segments: list[Segment]
    length: str = "0"
    """As a fraction of the longest bar."""

    @property
    def description(self) -> str:
        return ", ".join(segment.text for segment in self.segments) or "no time"


class BarRow(NamedTuple):
    result: Result
    marks: list[Marked]
    bars: list[Bar]


@dataclass(frozen=True)
class TaxBars:
    """templates/tax/bars.html shows them."""

    columns: Mapping[str, Taxes]
    """By heading. All bars share one scale."""
    parts = PARTS

    @cached_property
    def taxed(self) -> list[Taxed]:
        return [
            each for column in self.columns.values() for taxes in column.with_rest() for each in taxes.taxed
        ]

    def caveats(self) -> list[str]:
        """Those of the taxes. The table of all figures has those of the overhead."""
        caveats = caveat_sentences(self.taxed, lambda each: each.tax.caveats)
        fastest = (name for each in self.taxed if each.overhead.work for name in each.overhead.work.backends)
        if names := get_text_list(list(dict.fromkeys(fastest)), "and"):
            return [*caveats, f"Own work is the commands’ shortest time, here on {names}."]
        return [*caveats, "With one backend, all of the commands’ time counts as own work."]

    def groups(self) -> list[tuple[str, list[BarRow]]]:
        """Real systems first. Those that ran no real commands, where others did, stand apart."""
        columns = {heading: taxes.for_everyone() for heading, taxes in self.columns.items()}
        rows = [self._row(name, columns) for name in next(iter(columns.values()))]
        are_known = all(row.result.participant.family for row in rows)
        real = "Real systems" if are_known else "Real and imported systems"
        groups: dict[str, list[BarRow]] = {}
        for row in sorted(rows, key=_place):
            title = REFERENCE_TITLE if row.result.is_reference else real
            if LIFECYCLE_ONLY in row.marks:
                row.marks.remove(LIFECYCLE_ONLY)
                title = f"{title.partition(':')[0]}, lifecycle only: not comparable with the others"
            groups.setdefault(title, []).append(row)
        return list(groups.items())

    def _row(self, name: str, columns: Mapping[str, Mapping[str, tuple[Taxes, Result]]]) -> BarRow:
        entries = {heading: column[name] for heading, column in columns.items()}
        bars, marks = [], {}
        for heading, (taxes, result) in entries.items():
            each = taxes.of(result)
            if not each:
                reason = taxes.untaxed[result]
                bars.append(Bar(Cell(reason.partition(":")[0], reason), []))
                continue
            bars.append(self._bar(each))
            marks[heading] = [*marks_of(result.participant), *tax_marks(each, taxes)]
            marks[heading] += [LIFECYCLE_ONLY] * (taxes is not self.columns[heading])
            marks[heading] += [Marked(Mark.OTHER_CONDITIONS)] * bool(result.group)
        _, result = next(iter(entries.values()))
        return BarRow(result, _merged(marks), bars)

    def _bar(self, each: Taxed) -> Bar:
        tax, longest = each.tax, max(other.tax.tax for other in self.taxed)
        segments = [
            Segment(part, f"{part}: {units.share(share)}", f"{100 * share / tax.tax:.2f}")
            for part, share in each.parts.items()
            if share > 0
        ]
        figure = tax_cell(each, tax_text(each), interval_text(tax.tax, tax.low, tax.high))
        return Bar(figure, segments, f"{tax.tax / longest if longest else 0:.4f}")


def _place(row: BarRow) -> tuple[bool, ...]:
    return row.result.is_reference, LIFECYCLE_ONLY in row.marks, row.result.is_floor


def _merged(by_heading: Mapping[str, list[Marked]]) -> list[Marked]:
    """A group's title says the family."""
    marks = across({heading.split()[0].lower(): marks for heading, marks in by_heading.items()})
    rest = [each for each in marks if each.mark is not Mark.REFERENCE and each != LIFECYCLE_ONLY]
    return shown(rest) + [LIFECYCLE_ONLY] * (LIFECYCLE_ONLY in marks)
