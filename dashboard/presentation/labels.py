"""How a result is named in a table and in a chart."""

from collections.abc import Iterable

from django.utils.html import format_html

from dashboard.charts.figure import ChartLabel
from dashboard.charts.palette import look_of
from dashboard.presentation.marks import Mark, marks_of
from dashboard.templatetags.envtax import backend_name, marks_html
from measurements.selection.result import Result


def html_label(result: Result, marks: Iterable[Mark] = ()) -> str:
    """The name with its colour, its backend's marks, and `marks`."""
    participant = result.participant
    run = "" if result.nth_run is None else format_html("<small>@{}</small>", result.run)
    return format_html(
        "{}{} {}", backend_name(participant), run, marks_html([*marks_of(participant), *marks])
    )


def chart_label(result: Result, marks: Iterable[Mark] = ()) -> ChartLabel:
    shown = [mark.text for mark in (*marks_of(result.participant), *marks) if mark.in_charts]
    return ChartLabel(result.name, look_of(result.participant.name, result.nth_run or 0), ", ".join(shown))
