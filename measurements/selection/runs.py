"""The results of runs that were chosen by ID."""

from collections.abc import Sequence

from django.db.models import QuerySet

from measurements.models import Backend, Participant, Run, Series
from measurements.selection.results import BackendResults, Results, has_capacity


def results_of_runs(runs: Sequence[Run], names: Sequence[str] = ()) -> Results:
    """Each backend once for each of the runs that holds it."""
    participants = participants_in(Participant.objects.filter(run__in=runs))
    backends = {}
    for nth, run in enumerate(runs):
        for each in participants.values():
            if each.run_id == run.pk:
                name, nth_run = (f"{each.name}@{run}", nth) if runs[1:] else (each.name, None)
                backends[each.pk] = BackendResults(
                    name, each, nth_run=nth_run, search=each if has_capacity(each) else None
                )
    for series in Series.objects.filter(participant__in=participants).defer("stored_summary"):
        series.participant = participants[series.participant_id]
        backends[series.participant_id].series[series.case] = series
    return Results(list(backends.values()), names, runs)


def results_of_run(run: Run) -> Results:
    return results_of_runs([run])


def participants_in(participants: QuerySet[Participant]) -> dict[int, Participant]:
    """By ID, with all that their marks read. Those of one run share its object."""
    found = participants.select_related("backend").in_bulk()
    runs = Run.objects.defer("request").in_bulk({each.run_id for each in found.values()})
    for each in found.values():
        each.run = runs[each.run_id]
    if without_backend := [each for each in found.values() if not each.backend]:
        prices = dict(Backend.objects.values_list("name", "sandbox_price"))
        for each in without_backend:
            each.sandbox_price = prices.get(each.name)
    return found
