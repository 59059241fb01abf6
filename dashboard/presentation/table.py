"""The one kind of table. templates/partials/table.html shows it on a page, and `terminal` as text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Self

from django.utils.html import format_html

from dashboard.presentation.links import sources_url
from dashboard.presentation.marks import Marked, Marking, marks_of
from dashboard.templatetags.envtax import samples_link
from measurements.models import Series
from measurements.selection.result import Result


@dataclass(frozen=True)
class Cell:
    text: str = ""
    detail: str = ""
    series: Series | None = None
    """Whose samples the text links to."""
    metric: str = ""
    tone: str = ""
    """A class of the stylesheet: good, warn, bad or muted."""
    sources: Sequence[Series] = ()
    """In place of `series`, for a figure that may rest on several."""

    @property
    def link(self) -> str:
        """The text, leading to all the samples behind it."""
        first, *others = dict.fromkeys(self.sources) or [self.series]
        if others:
            return format_html('<a class="figure" href="{}">{}</a>', sources_url(self.sources), self.text)
        return samples_link(first, self.text, self.metric) if first else self.text

    @property
    def plain(self) -> str:
        details = "; ".join(self.detail.splitlines())
        return f"{self.text} ({details})" if details else self.text

    @property
    def html(self) -> str:
        """A page has hundreds of cells, and a template takes three times as long over each."""
        text = self.link
        if self.detail:
            return format_html('<td class="number {}">{}<small>{}</small></td>', self.tone, text, self.detail)
        return format_html('<td class="number {}">{}</td>', self.tone, text)


@dataclass(frozen=True)
class Row:
    subject: Result | str
    cells: Sequence[Cell] = ()
    why_empty: str = ""
    """Shown across the first columns, as many as have no cell."""
    rank: str = ""
    marks: Sequence[Marked] = ()
    """Besides its backend's."""
    command: str = ""
    """It follows the name, as code."""
    url: str = ""
    """Where the name leads."""

    @property
    def result(self) -> Result | None:
        return None if isinstance(self.subject, str) else self.subject

    @property
    def name(self) -> str:
        return self.subject if isinstance(self.subject, str) else self.subject.name

    @cached_property
    def all_marks(self) -> list[Marked]:
        return [*(marks_of(self.result.participant) if self.result else ()), *self.marks]


@dataclass(frozen=True)
class Table:
    caption: str
    headings: Sequence[str]
    rows: Sequence[Row]
    ranked: bool = False
    explained: bool = False
    """It says what holds for every row, and lists all marks. The tables that follow it need not."""
    corner: str = "backend"
    """The heading of the rows' names."""

    @classmethod
    def of_text(cls, caption: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Self:
        """Each row begins with its name."""
        made = [Row(name, list(map(Cell, texts))) for name, *texts in rows]
        return cls(caption, headings[1:], made, corner=headings[0])

    @cached_property
    def marking(self) -> Marking:
        with_figures = [row for row in self.rows if row.cells or row.marks] or self.rows
        return Marking(((row.name, row.all_marks) for row in with_figures), self.explained)

    @property
    def width(self) -> int:
        return self.ranked + 1 + len(self.headings)

    def title_above(self, row: Row) -> str:
        """Of the first row of each set of like conditions, where there are several."""
        is_first = len(self._groups) > 1 and any(rows[0] is row for rows in self._groups)
        return f"Under the conditions of run {row.result.run}" if is_first and row.result else ""

    def bodies(self) -> Iterator[tuple[str, list[tuple[Row, list[Marked], int]]]]:
        """For the template: a title, and each row with the marks that it shows and its empty columns."""
        columns, on_row = len(self.headings), self.marking.on_row
        for rows in self._groups:
            placed = [(row, on_row(row.all_marks), columns - len(row.cells)) for row in rows]
            yield self.title_above(rows[0]), placed

    @cached_property
    def _groups(self) -> list[list[Row]]:
        return [list(rows) for _, rows in groupby(self.rows, lambda row: row.result and row.result.group)]

    def without_details(self) -> Self:
        rows = [replace(row, cells=[replace(cell, detail="") for cell in row.cells]) for row in self.rows]
        return replace(self, rows=rows)
