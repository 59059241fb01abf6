"""Bytes moved and memory held."""

from dashboard.presentation.table import Cell, Row, Table
from dashboard.presentation.timings.tables import Timings
from measurements import units
from measurements.selection.result import Result
from measurements.statistics.distribution import Distribution

FIELDS = {
    "published": "bytes_published",
    "fetched up to the first output": "bytes_to_first_output",
    "fetched in a whole trial": "bytes_per_trial",
    "memory of an idle sandbox": "idle_memory_bytes",
}


def sizes(timings: Timings) -> Table | None:
    """Only the columns in which someone has more than nothing, which leaves out what a warm start fetches."""
    columns = {
        f"{title}, {name}" if timings.twins else title: (case, field)
        for title, field in FIELDS.items()
        for name, case in timings.shown.items()
        if any(_size(result, field) for result in timings.results.of(case))
    }
    rows = []
    for result in timings.ordered:
        cells = [_cell(timings.results.beside(result, case), field) for case, field in columns.values()]
        if any(cell.series for cell in cells):
            rows.append(Row(result, cells))
    return Table("Medians for one sandbox", list(columns), rows) if rows else None


def _size(result: Result, field: str) -> float | None:
    size: Distribution | float | None = getattr(result.summary, field, None)
    return size.median if isinstance(size, Distribution) else size


def _cell(result: Result, field: str) -> Cell:
    if (size := _size(result, field)) is None:
        return Cell("not measured", tone="muted")
    return Cell(units.size(size), series=result.series)
