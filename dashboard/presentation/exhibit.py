"""An exhibit: charts with the table that holds their figures. templates/partials/exhibit.html shows one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.utils.html import format_html

from dashboard.charts.figure import Figure
from dashboard.presentation.results import Entry, Result
from dashboard.templatetags.envtax import samples_link
from measurements import units
from measurements.models import Series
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

    @property
    def html(self) -> str:
        """A page has hundreds of cells, and a template takes three times as long over each."""
        text = samples_link(self.series, self.text, self.metric) if self.series else self.text
        if self.detail:
            return format_html('<td class="number {}">{}<small>{}</small></td>', self.tone, text, self.detail)
        return format_html('<td class="number {}">{}</td>', self.tone, text)


@dataclass(frozen=True)
class Row:
    entry: Entry
    cells: Sequence[Cell] = ()
    why_empty: str = ""
    """Shown across the columns where there are no cells."""
    rank: str = ""
    flags: Sequence[str] = ()


@dataclass(frozen=True)
class Table:
    caption: str
    headings: Sequence[str]
    rows: Sequence[Row]
    ranked: bool = False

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
    legend: Sequence[Entry] = ()
    """Whose lines the panels draw."""


def median_cell(result: Result, metric: str) -> Cell:
    found = result.metric(metric)
    if found is None:
        return Cell(absence(result, metric), tone="muted")
    interval = units.interval(found.median_low_ms, found.median_high_ms)
    if metric == "teardown" and not result.entry.participant.teardown_verified:
        interval += "\nunverified"
    return Cell(units.duration(found.median_ms), interval, result.series, metric)


def ratio_cell(comparison: Comparison, a: Result, metric: str) -> Cell:
    if comparison.ratio is None:
        return Cell("no ratio", tone="muted")
    detail = units.interval(comparison.low, comparison.high, units.ratio)
    if comparison.trials_needed:
        detail += f"\nabout {comparison.trials_needed:,} trials needed"
    tone = {Verdict.FASTER: "good", Verdict.INCONCLUSIVE: "muted"}.get(comparison.verdict, "")
    return Cell(f"{comparison.verdict}: {units.ratio(comparison.ratio)}", detail, a.series, metric, tone)


def absence(result: Result, metric: str) -> str:
    """Why there is no figure, in few words and none of a user's."""
    return result.why_none(metric).partition(":")[0].replace(f"no sample of {metric}", "not measured")
