"""Bytes moved and memory held."""

from dashboard.charts.dots import Dot, Dots, dot_chart
from dashboard.charts.figure import bytes_axis
from dashboard.presentation.exhibit import Exhibit
from dashboard.presentation.labels import chart_label
from dashboard.presentation.table import Cell, Row, Table
from dashboard.presentation.timings.tables import Timings
from measurements import units
from measurements.samples import Case
from measurements.selection.result import Result
from measurements.statistics.distribution import Distribution

FIELDS = {
    "published": "bytes_published",
    "fetched up to the first output": "bytes_to_first_output",
    "fetched in a whole trial": "bytes_per_trial",
    "memory of an idle sandbox": "idle_memory_bytes",
}


def sizes(timings: Timings) -> Exhibit | None:
    columns = _columns(timings)
    table = {}
    for result in timings.ordered:
        row = [(timings.results.beside(result, case), field) for case, field in columns.values()]
        if any(_dot(*cell) for cell in row):
            table[result] = row
    if not table:
        return None
    rows = [Row(result, [_cell(*cell) for cell in row]) for result, row in table.items()]
    figures = Table("Medians, for one sandbox", list(columns), rows)
    labels = [chart_label(result, marking=figures.marking) for result in table]
    panels = {}
    for title, column in zip(columns, zip(*table.values(), strict=True), strict=True):
        dots: Dots = [_dot(*cell) or "not measured" for cell in column]
        panels[title] = dot_chart(labels, {"median": dots}, bytes_axis, units.size)
    return Exhibit(panels, figures)


def _columns(timings: Timings) -> dict[str, tuple[Case, str]]:
    """Those in which someone has more than nothing, which leaves out what a warm start fetches."""
    return {
        f"{title}, {name}" if timings.twins else title: (case, field)
        for title, field in FIELDS.items()
        for name, case in timings.shown.items()
        if any((dot := _dot(result, field)) and dot.value for result in timings.results.of(case))
    }


def _dot(result: Result, field: str) -> Dot | None:
    size = getattr(result.summary, field) if result.summary else None
    if isinstance(size, Distribution):
        return None if size.median is None else Dot(size.median, size.median_low, size.median_high)
    return None if size is None else Dot(size)


def _cell(result: Result, field: str) -> Cell:
    dot = _dot(result, field)
    return Cell(units.size(dot.value), series=result.series) if dot else Cell("not measured", tone="muted")
