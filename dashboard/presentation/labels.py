"""How a result is named in a table and in a chart."""

from collections.abc import Iterable

from django.utils.html import format_html

from dashboard.charts.figure import ChartLabel
from dashboard.charts.palette import look_of
from dashboard.presentation.marks import Marked, marks_of, shown
from dashboard.templatetags.envtax import backend_name, marks_html
from measurements.selection.result import Result


def html_label(result: Result, marks: Iterable[Marked] = ()) -> str:
    """The name with its colour, its backend's marks, and `marks`."""
    participant = result.participant
    run = "" if result.nth_run is None else format_html("<small>@{}</small>", result.run)
    return format_html(
        "{}{} {}", backend_name(participant), run, marks_html(shown([*marks_of(participant), *marks]))
    )


def chart_label(result: Result, marks: Iterable[Marked] = ()) -> ChartLabel:
    texts = [each.text for each in shown([*marks_of(result.participant), *marks])]
    return ChartLabel(result.name, look_of(result.participant.name, result.nth_run or 0), ", ".join(texts))
