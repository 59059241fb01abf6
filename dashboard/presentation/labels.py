"""How a result is named in a chart."""

from collections.abc import Iterable

from dashboard.charts.figure import ChartLabel
from dashboard.charts.palette import look_of
from dashboard.presentation.marks import Marked, Marking, mark_texts, marks_of, shown
from measurements.selection.result import Result


def chart_label(result: Result, marks: Iterable[Marked] = (), marking: Marking | None = None) -> ChartLabel:
    """With its backend's marks and `marks`, but none that `marking` says of every row."""
    texts = mark_texts((marking.on_row if marking else shown)([*marks_of(result.participant), *marks]))
    return ChartLabel(result.name, look_of(result.participant.name, result.nth_run or 0), ", ".join(texts))
