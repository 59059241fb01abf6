"""Links to CSV files that contain the rows of one table, and no others."""

from collections.abc import Iterable

from django.urls import reverse
from django.utils.http import urlencode

from measurements.formats.scope import SERIES_SEPARATOR
from measurements.models import Series


def export_url(name: str, series: Iterable[Series], metrics: Iterable[str] = ()) -> str:
    """By ID, because a blank filter matches anything, so no filter selects the case that has no variant."""
    query = {"series": SERIES_SEPARATOR.join(str(each.pk) for each in series), "metric": list(metrics)}
    return f"{reverse(f'export-{name}')}?{urlencode(query, doseq=True)}"
