"""Which of a job's replays show what another backend would do, and which what more load would."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from measurements.jobs.models import Job
from measurements.jobs.replay_times import ReplayTimes
from measurements.jobs.replays import ReplayResult, replay_results
from measurements.jobs.schedule.changes.backend import Difference
from measurements.jobs.schedule.growth import Slowdown
from measurements.jobs.schedule.recorded import RecordedJob
from measurements.models import Run
from measurements.selection.likeness import differences
from measurements.selection.results import BackendResults
from measurements.selection.runs import results_of_run


@dataclass(frozen=True, eq=False)
class Replayed:
    """One backend in one replay."""

    result: ReplayResult
    backend: BackendResults

    @property
    def times(self) -> ReplayTimes | None:
        return self.result.times

    def less(self, own: "Replayed") -> Difference | None:
        """As a simulation applies it."""
        difference = self.result.less(own.result)
        return own.times.for_each_command(difference) if difference and own.times else None

    def over_job(self, job: RecordedJob) -> dict[str, float]:
        assert self.times
        keys = job.columns.keys[job.clock.rows]
        is_replayed = np.isin(keys, np.array([each.key for each in self.times.rollouts], keys.dtype))
        waits = zip(
            keys[is_replayed].astype(str).tolist(), job.start_waits[is_replayed].tolist(), strict=True
        )
        return self.times.over_job(dict(waits))


class JobReplays:
    def __init__(self, job: Job, runs: Collection[Run] | None = None) -> None:
        """With `runs`, only those."""
        self._job, self._runs = job, runs

    def for_differences(self) -> list[Replayed]:
        """Under more load than the job had, backends differ by more than they would in it."""
        slots, starts = self._job.audit.concurrency, self._job.audit.clock.limits.starts
        return [
            each
            for each in self.all
            if not (slots and any(case.concurrency > slots for case in each.backend.series))
            and not (starts and each.times and each.times.starts > starts)
        ]

    def slowdowns(self, backend: str, job: RecordedJob) -> list[Slowdown]:
        """The newest for each load above the job's. Shortened waits load the host more than a job would."""
        by_load: dict[tuple[int, int], Replayed] = {}
        for each in self.all:
            is_usable = each.result.backend == backend and not each.result.doubts_image
            if is_usable and each.times and each.times.speed == 1:
                by_load.setdefault((each.times.concurrency, each.times.starts), each)
        if not (by_load and job.has_times):
            return []
        slots = job.baseline.in_flight().peak()
        starts = min(slots, job.limits.starts or slots)
        as_the_job = by_load.get((slots, starts))
        return [
            Slowdown(*load, _factors(each, as_the_job, job))
            for load, each in sorted(by_load.items())
            if load[0] > slots or load[1] > starts
        ]

    @cached_property
    def all(self) -> list[Replayed]:
        """The newest first."""
        replays, found = self._job.measured_replays(), []
        for replay in replays if self._runs is None else replays.filter(run__in=self._runs):
            if results := replay_results(replay):
                backends = {each.name: each for each in results_of_run(replay.run).everyone}
                found += [
                    Replayed(each, backends[each.backend]) for each in results if each.backend in backends
                ]
        return found


def _factors(loaded: Replayed, as_the_job: Replayed | None, job: RecordedJob) -> dict[str, float]:
    """A replay at the job's own load takes out how this host differs from the job's."""
    is_alike = as_the_job and not differences(
        loaded.backend.participant, as_the_job.backend.participant, None
    )
    usual = as_the_job.over_job(job) if as_the_job and is_alike else {}
    return {phase: its / usual.get(phase, 1) for phase, its in loaded.over_job(job).items()}
