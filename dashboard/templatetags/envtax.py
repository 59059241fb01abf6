"""What all pages share: charts, figures with their units, and backends with their colours and marks."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from json import JSONEncoder
from typing import Any
from uuid import UUID

from django import template
from django.forms import BoundField
from django.urls import reverse
from django.utils.html import format_html, format_html_join, json_script
from django.utils.safestring import mark_safe
from django.utils.text import capfirst
from pydantic_core import to_json

from dashboard.charts.figure import Figure
from dashboard.charts.palette import Look, look_of
from dashboard.presentation.marks import Mark, Marked, marks_of, shown
from measurements import units
from measurements.models import Backend, Participant, Series
from measurements.samples import METRICS
from measurements.selection.result import Result
from measurements.statistics.distribution import Distribution

register = template.Library()


def _figure_filter(show: Callable[[float | None], str]) -> Callable[[Any], str]:
    # A template turns an attribute of None into "", which is just as unknown.
    return lambda value: show(None if value == "" else value)


register.filter("duration", _figure_filter(units.duration))
register.filter("period", _figure_filter(units.period))
register.filter("bytes", _figure_filter(units.size))
register.filter("share", _figure_filter(units.share))
register.filter("ratio", _figure_filter(units.ratio))
register.filter("significant", units.significant)


@register.filter
def median_interval(result: Distribution) -> str:
    return units.interval(result.median_low, result.median_high)


@register.filter
def whole_names(sentence: str) -> str:
    """Keeps a line from breaking at the hyphen in a name, or between a figure and its unit."""
    words = re.split(r" (?!(?:ms|µs|s)\b)", sentence)
    whole = '<span class="whole">{}</span>'
    return format_html_join(
        " ", "{}", ([format_html(whole, w) if re.search("[- ]", w) else w] for w in words)
    )


@register.filter
def code_spans(sentence: str) -> str:
    """For a sentence that the terminal shows too, with its commands between backticks."""
    parts = enumerate(re.split("`([^`]+)`", str(sentence)))
    return format_html_join("", "{}", ([format_html("<code>{}</code>", p) if n % 2 else p] for n, p in parts))


@register.simple_tag(takes_context=True)
def nav_link(context: template.Context, name: str, text: str) -> str:
    """A page's `nav_urls` carry the visitor's choice to another page."""
    url, path = reverse(name), getattr(context.get("request"), "path", "")
    is_current = path == url or (url != "/" and path.startswith(url))
    link = '<a href="{}" aria-current="page">{}</a>' if is_current else '<a href="{}">{}</a>'
    return format_html(link, (context.get("nav_urls") or {}).get(name, url), text)


class _FigureEncoder(JSONEncoder):
    """Figures are mostly floats, which pydantic writes ten times as fast."""

    def encode(self, o: Any) -> str:
        return to_json(o).decode()


@register.simple_tag
def chart(figure: Figure, description: str) -> str:
    """The description is for those who cannot see the chart. Put its table next to it."""
    return format_html(
        '<div class="chart" role="img" aria-label="{}">{}<div class="plot" style="height: {}px"></div></div>',
        description,
        json_script(figure, encoder=_FigureEncoder),
        figure["layout"]["height"],
    )


@register.filter("marked")
@lru_cache(maxsize=1024)
def _mark_html(found: Marked) -> str:
    tone, title = " warn" if found.is_caveat else "", capfirst(found.explanation).replace("`", "")
    return format_html('<span class="mark{}" title="{}">{}</span>', tone, title, found.text)


@register.simple_tag
def mark(name: str) -> str:
    """By its name in `Mark`, as a family or an origin also gives it."""
    return _mark_html(Marked(Mark[name.upper()]))


@register.simple_tag
def marks_html(found: Iterable[Marked]) -> str:
    return mark_safe(" ".join(map(_mark_html, found)))


@register.simple_tag
def marks(participant: Participant) -> str:
    return marks_html(shown(marks_of(participant)))


@register.simple_tag
def backend_name(backend: Participant | Backend | str, link: bool = True) -> str:
    """A name with its colour, linked to the backend's page."""
    return _backend_name(str(backend), link)


@lru_cache(maxsize=1024)
def _backend_name(name: str, link: bool) -> str:
    swatch = format_html('<span class="swatch" style="background: {}"></span>', look_of(name).colour)
    if link:
        url = reverse("backend", args=[name])
        return format_html('<a class="backend" href="{}">{}{}</a>', url, swatch, name)
    return format_html('<span class="backend">{}{}</span>', swatch, name)


@register.simple_tag
def backend_label(participant: Participant, link: bool = True) -> str:
    return format_html("{} {}", backend_name(participant, link), marks(participant))


@register.simple_tag
def result_label(result: Result, found: Iterable[Marked]) -> str:
    run = "" if result.nth_run is None else format_html("<small>@{}</small>", result.run)
    return format_html("{}{} {}", backend_name(result.participant), run, marks_html(found))


@register.simple_tag
def samples_link(series: Series, text: str, metric: str = "") -> str:
    """A figure that leads to the samples behind it. Reads `series.participant`."""
    url = _series_url(series.participant.run_id, series.pk)
    metric = metric if metric in METRICS else ""
    return format_html(
        '<a class="figure" href="{}">{}</a>', f"{url}?metric={metric}" if metric else url, text
    )


# A page links hundreds of figures to a few series, and reversing a URL is slow.
@lru_cache(maxsize=1024)
def _series_url(run_id: UUID, series_id: int) -> str:
    return reverse("series", args=(run_id, series_id))


@register.simple_tag
def line_key(look: Look) -> str:
    """A short piece of a backend's line, for a legend."""
    line = '<path d="M0 5h30" stroke="{}" stroke-width="2" stroke-dasharray="{}"/>'
    return format_html(
        f'<svg width="30" height="10" aria-hidden="true">{line}</svg>',
        look.colour,
        look.dash.replace("solid", "none"),
    )


@register.inclusion_tag("partials/field.html")
def field(field: BoundField) -> dict[str, BoundField]:
    """A form field with its label, help and errors."""
    return {"field": field}
