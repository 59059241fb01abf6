"""Answers a probe's questions about the other hosts."""

from datetime import datetime, timedelta
from functools import partial

from django.db.models import QuerySet
from django.db.models.functions import Now
from pydantic import TypeAdapter

from measurements.models import LoadHost, StoredSample
from measurements.models.results import as_samples
from measurements.samples import Sample
from measurements.statistics.windows.blocks import microseconds
from workers.probes.events import AfterWindow, Question
from workers.probes.load import crew
from workers.probes.timing.stopwatch import now_ns
from workers.runs.recorder import patiently

# Time for every host to hear of the start. One that hears too late shows it as lateness.
NOTICE = timedelta(seconds=0.5)
CLOCK_READINGS = 5

_ORDER = TypeAdapter(crew.Order)
_FAILURES = TypeAdapter(list[AfterWindow])


class Meeting:
    """Answering twice does no harm, so each answer may be tried again."""

    def __init__(self, me: LoadHost) -> None:
        self._me = me

    def answer(self, question: Question) -> object:
        return patiently(partial(self._answer, question))

    def _answer(self, question: Question) -> object:
        match question:
            case crew.NextOrder(after):
                order = self._all.get(place=0).order
                return _ORDER.validate_python(order) if order and order["number"] > after else None
            case crew.WhenToStart(order, batch):
                return self._start(order, batch)
            case crew.WindowDone(order, failures):
                said = _FAILURES.dump_python(failures, mode="json")
                return self._mine.update(windows_done=order.number, failures=said)
            case crew.HaveOthersDone(order):
                self._mine.update(windows_done=order.number)
                others = list(self._all.exclude(place=0))
                if any(each.windows_done < order.number for each in others):
                    return None
                return _FAILURES.validate_python([failure for each in others for failure in each.failures])
            case crew.SamplesOfOthers(order):
                return self._samples_of_others(order)
        raise TypeError(question)

    @property
    def _all(self) -> QuerySet[LoadHost]:
        return LoadHost.objects.filter(run=self._me.run_id)

    @property
    def _mine(self) -> QuerySet[LoadHost]:
        return self._all.filter(pk=self._me.pk)

    def _start(self, order: crew.Order, batch: int) -> crew.Start | bool | None:
        said = _ORDER.dump_python(order, mode="json") | {"batch": batch}
        if self._mine.get().order != said:
            self._mine.update(order=said, start_at=None)
        hosts = list(self._all)
        if self._me.place == 0 and all(each.order == said and not each.start_at for each in hosts):
            self._all.update(start_at=self._database_time() + NOTICE)
        if not (start_at := hosts[self._me.place].start_at):
            return False if hosts[0].windows_done >= order.number else None
        offset_ns = self._clock_offset_ns()
        return crew.Start(1000 * microseconds(start_at) - offset_ns, offset_ns)

    def _database_time(self) -> datetime:
        moment: datetime = self._mine.annotate(now=Now()).values_list("now", flat=True).get()
        return moment

    def _clock_offset_ns(self) -> int:
        """From the stopwatch's clock to the database's, to within half of the shortest round trip."""
        readings = []
        for _ in range(CLOCK_READINGS):
            before, moment, after = now_ns(), self._database_time(), now_ns()
            readings.append((after - before, 1000 * microseconds(moment) - (before + after) // 2))
        return min(readings)[1]

    def _samples_of_others(self, order: crew.Order) -> list[Sample]:
        case = {f"series__{name}": value for name, value in order.case.keys.items()}
        stored = StoredSample.objects.filter(
            series__participant__run=self._me.run_id, round=order.round, **case
        )
        return list(as_samples(stored.exclude(host__in=["", self._me.name])))
