"""A job's mean times, each with its interval."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from measurements.jobs.audit import Audit
from measurements.jobs.rollout import QUEUE
from measurements.jobs.schedule.recorded import RecordedJob
from measurements.jobs.tax import interval_of
from measurements.statistics.intervals import MIN_UNITS, Floats


class Average(NamedTuple):
    seconds: float
    interval: tuple[float, float] | None = None


class Averages:
    def __init__(self, audit: Audit, job: RecordedJob | None) -> None:
        """`job` is None where the log has no rollouts with totals."""
        self.audit, self.job = audit, job

    @cached_property
    def step(self) -> Average | None:
        steps = np.array([each.seconds for each in self.audit.clock.steps])
        return self._over_steps(steps, np.ones(len(steps))) if steps.any() else None

    @cached_property
    def between_rollouts(self) -> Average | None:
        """The job's time over its rollouts."""
        if not ((job := self.job) and (rate := self.audit.clock.rollouts_per_hour)):
            return None
        clock, is_awaited = job.clock, job.clock.groups >= 0
        steps = clock.steps[is_awaited]
        if clock.names:
            return self._over_steps(clock.seconds, np.bincount(steps).astype(float))
        # With only a few rounds of the slots, how the job began and ended decides its rate.
        if len(steps) < MIN_UNITS * (self.audit.concurrency or 1):
            return Average(3600 / rate)
        without_pauses = np.cumsum(clock.seconds) - clock.seconds - clock.requested
        ends = np.sort(clock.ends[is_awaited] + without_pauses[steps])
        return Average(3600 / rate, interval_of(np.diff(ends, prepend=0), np.ones(len(ends)), False))

    @cached_property
    def rollout(self) -> Average | None:
        job = self.job
        return self._over_rollouts(job, job.columns.totals[job.clock.rows]) if job else None

    @cached_property
    def times(self) -> dict[str, Average]:
        """Training, the waits for a slot and for a turn to start, and each phase without those."""
        job, clock, found = self.job, self.audit.clock, {}
        if clock.train_seconds is not None:
            logged = job.clock.training if job else None
            found["training"] = (
                Average(clock.train_seconds)
                if logged is None
                else self._over_steps(logged, np.ones(len(logged)))
            )
        if not job:
            return found | {phase: Average(its) for phase, its in self.audit.mean_seconds.items()}
        rows = job.clock.rows
        own = {phase: its[rows] for phase, its in job.columns.seconds.items() if phase in self.audit.seconds}
        if "startup" in own:
            own["startup"] = own["startup"] - job.start_waits
        waits = {QUEUE: np.nan_to_num(job.slot_waits)} if clock.queue_seconds is not None else {}
        waits |= {"turn": job.start_waits} if job.has_times else {}
        return found | {name: self._over_rollouts(job, its) for name, its in (waits | own).items()}

    def _over_steps(self, parts: Floats, wholes: Floats) -> Average:
        interval = interval_of(parts, wholes, are_independent=not self.audit.clock.is_asynchronous)
        return Average(float(parts.sum() / wholes.sum()), interval)

    def _over_rollouts(self, job: RecordedJob, seconds: Floats) -> Average:
        """Rollouts of one step share its load, so whole steps are resampled where there are enough."""
        if len(job.clock.names) < MIN_UNITS:
            return Average(float(seconds.mean()), interval_of(seconds, np.ones(len(seconds)), False))
        steps = job.clock.steps
        sums, counts = (
            np.bincount(steps + 1, each)[1:].astype(float) for each in (seconds, np.ones(len(steps)))
        )
        return self._over_steps(sums, counts)
