"""Finds the search that gives a backend's capacity."""

from measurements.models import Participant, Run
from measurements.samples import Section
from measurements.selection.cases import OF_A_SEARCH
from measurements.selection.latest import newest_series
from measurements.selection.results import has_capacity


def latest_search(name: str) -> Run | None:
    """Of those that came to an answer. One from elsewhere counts only where none was measured here."""
    for section in Section:
        series = newest_series(section).filter(OF_A_SEARCH, concurrency=1, participant__name=name)
        searched = Participant.objects.filter(pk__in=series.values("participant")).newest_first()
        if found := next(filter(has_capacity, searched.select_related("run").defer("run__request")), None):
            return found.run
    return None
