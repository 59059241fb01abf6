"""An exhibit: charts with the table that holds their figures. templates/partials/exhibit.html shows one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from django.utils.html import format_html

from dashboard.charts.figure import ChartLabel, Figure
from dashboard.presentation.labels import html_label
from dashboard.presentation.links import sources_url
from dashboard.presentation.marks import Marked, grouped_notes, mark_notes, marks_of
from dashboard.templatetags.envtax import samples_link
from measurements import units
from measurements.conditions import Treatment
from measurements.models import Series
from measurements.selection.result import Result
from measurements.statistics.comparison import Comparison, Verdict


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
        return f"{self.text} ({self.detail})" if self.detail else self.text

    @property
    def html(self) -> str:
        """A page has hundreds of cells, and a template takes three times as long over each."""
        text = self.link
        if self.detail:
            return format_html('<td class="number {}">{}<small>{}</small></td>', self.tone, text, self.detail)
        return format_html('<td class="number {}">{}</td>', self.tone, text)


@dataclass(frozen=True)
class Row:
    result: Result
    cells: Sequence[Cell] = ()
    why_empty: str = ""
    """Shown across the columns where there are no cells."""
    rank: str = ""
    marks: Sequence[Marked] = ()
    """Besides its backend's."""

    @property
    def label(self) -> str:
        return html_label(self.result, self.marks)

    @property
    def notes(self) -> list[str]:
        return mark_notes([*marks_of(self.result.participant), *self.marks])


@dataclass(frozen=True)
class Table:
    caption: str
    headings: Sequence[str]
    rows: Sequence[Row]
    ranked: bool = False
    explained: bool = False
    """Its marks' notes stand under it. Other tables of the page have them on hovering."""

    @property
    def notes(self) -> list[str]:
        return grouped_notes((row.result.name, row.notes) for row in self.rows) if self.explained else []

    @property
    def width(self) -> int:
        return self.ranked + 1 + len(self.headings)


class Panel(NamedTuple):
    title: str
    figure: Figure


@dataclass(frozen=True)
class Exhibit:
    panels: Sequence[Panel]
    table: Table
    legend: Sequence[ChartLabel] = ()
    """Whose lines the panels draw."""


def with_dates(table: Table) -> Table:
    """Where the board drew its rows from several runs, a last column says when each was measured."""
    results = [row.result for row in table.rows if row.cells and row.result.nth_run is None]
    if len({result.run for result in results}) < 2:
        return table
    rows = [
        replace(row, cells=[*row.cells, _date_cell(row.result)]) if row.cells else row for row in table.rows
    ]
    return replace(table, headings=[*table.headings, "measured"], rows=rows)


def _date_cell(result: Result) -> Cell:
    date = result.run.measured_at
    return Cell(f"{date.day} {date:%b %Y}", f"run {result.run}", result.series, tone="muted")


def median_cell(result: Result, metric: str) -> Cell:
    found = result.metric(metric)
    if found is None:
        return Cell(result.absence(metric).brief, tone="muted")
    interval = units.interval(found.median_low_ms, found.median_high_ms)
    if metric == "teardown":
        interval += "\nacknowledged only" * (Treatment.TEARDOWN_ACKNOWLEDGED in result.participant.treatments)
        interval += "\nunverified" * (not result.participant.teardown_verified)
    return Cell(units.duration(found.median_ms), interval, result.series, metric)


def ratio_cell(comparison: Comparison, a: Result, metric: str) -> Cell:
    if comparison.ratio is None:
        return Cell("no ratio", tone="muted")
    detail = units.interval(comparison.low, comparison.high, units.ratio)
    if comparison.trials_needed:
        detail += f"\nabout {units.rough_count(comparison.trials_needed)} trials needed"
    tone = {Verdict.FASTER: "good", Verdict.INCONCLUSIVE: "muted"}.get(comparison.verdict, "")
    return Cell(f"{comparison.verdict}: {units.ratio(comparison.ratio)}", detail, a.series, metric, tone)


def absence(result: Result, metric: str) -> str:
    return result.absence(metric).brief
