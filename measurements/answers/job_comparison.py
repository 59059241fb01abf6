"""Whether a job's steps got shorter than another's, and why. The tax alone would not say."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

import numpy as np

from measurements.answers.plan import Plan
from measurements.jobs.averages import Average, Averages
from measurements.jobs.models import Job
from measurements.jobs.rollout import PHASES, TAXED
from measurements.jobs.schedule.ranking import WORTH_CHANGING
from measurements.jobs.schedule.recorded import RecordedJob, Stated
from measurements.jobs.schedule.simulation import simulate

_LIMITS = ("slots", "starts")


class Shift(NamedTuple):
    before: float
    after: float
    interval: tuple[float, float] | None
    """Of the change: in seconds for a time, and as a share of `before` for a pace."""

    @property
    def has_changed(self) -> bool:
        is_by_chance = self.interval is not None and self.interval[0] <= 0 <= self.interval[1]
        return not (is_by_chance or math.isclose(self.before, self.after, rel_tol=WORTH_CHANGING))


class Cause(NamedTuple):
    name: str
    """`slots`, `starts`, `asynchronous`, `size`, `training` or a phase."""
    before: float | None
    after: float | None
    effect: float
    """The log of the factor by which it lengthened the job."""


class JobComparison:
    def __init__(self, before: Job, after: Job) -> None:
        self.before, self.after = before.audit, after.audit
        self._was, self._now = (Averages(job.audit, Plan(job).recorded) for job in (before, after))

    @cached_property
    def paces(self) -> dict[str, Shift]:
        """The time of a `step`, and the `rate` per hour. Failing both, the time of a `rollout`."""
        was, now = self._was, self._now
        found = {"step": _ratio(was.step, now.step)}
        if inverse := _ratio(now.between_rollouts, was.between_rollouts):
            found["rate"] = Shift(3600 / inverse.after, 3600 / inverse.before, inverse.interval)
        if not any(found.values()):
            found["rollout"] = _ratio(was.rollout, now.rollout)
        return {measure: shift for measure, shift in found.items() if shift}

    @property
    def measure(self) -> str:
        """By which the jobs are compared first."""
        return next(iter(self.paces), "")

    @property
    def pace(self) -> Shift | None:
        return self.paces.get(self.measure)

    @cached_property
    def times(self) -> dict[str, Shift]:
        """Those of `Averages.times` that both logs record."""
        was, now = self._was.times, self._now.times
        if self.before.has_only_totals != self.after.has_only_totals:  # one's phases are of its slowest
            was = {name: its for name, its in was.items() if name not in PHASES}
        nothing = Average(0, (0, 0))
        # Any job may have no setup or sleep, and then has none to record.
        shared = [name for name in was | now if (name in was and name in now) or name in ("setup", "sleep")]
        found = {name: _difference(was.get(name, nothing), now.get(name, nothing)) for name in shared}
        return {name: shift for name, shift in found.items() if max(shift.before, shift.after) > 1e-6}

    @property
    def unshared_phases(self) -> list[str]:
        was, now = self.before.seconds, self.after.seconds
        return [each for each in (*TAXED, "model") if each != "setup" and (each in was) != (each in now)]

    @cached_property
    def causes(self) -> list[Cause]:
        """What changed, and made a difference. The largest first."""
        if not (pace := self.pace):
            return []
        found = list(self._of_times(pace))
        if self.measure != "rollout":
            found += self._of_limits()
            found += self._of_steps(self._lengthened(pace) - sum(each.effect for each in found))
        unsure = ("starts", "startup") if self._may_share_start_limit else ()
        found = [each for each in found if abs(each.effect) >= WORTH_CHANGING and each.name not in unsure]
        return sorted(found, key=lambda each: -abs(each.effect))

    @property
    def reasons(self) -> list[Cause]:
        """The causes that worked in the direction in which the pace changed."""
        if not (self.pace and self.pace.has_changed):
            return []
        return [each for each in self.causes if each.effect * self._lengthened(self.pace) > 0]

    @property
    def _may_share_start_limit(self) -> bool:
        """A short queue can hide a limit. Then the other job's limit makes their starts' own times alike."""
        for one, other in permutations((self._was.job, self._now.job)):
            if one and other and one.limits.starts and other.has_times and not other.limits.starts:
                limited = RecordedJob(other.columns, Stated(starts=one.limits.starts))
                own, as_read, behind = (
                    each.schedule.seconds["startup"].mean() for each in (one, other, limited)
                )
                return bool(abs(behind - own) < abs(as_read - own))
        return False

    def _lengthened(self, pace: Shift) -> float:
        return math.log(pace.after / pace.before) * (-1 if self.measure == "rate" else 1)

    def _of_times(self, pace: Shift) -> Iterator[Cause]:
        for name, shift in self.times.items():
            if shift.has_changed and (name in PHASES or name == "training"):
                effect = self._simulated(name, shift.before, shift.after)
                if effect is None:  # as if all of it were in the way
                    whole = self._was.step or self._was.rollout
                    effect = (
                        math.log1p(max(-0.99, (shift.after - shift.before) / whole.seconds)) if whole else 0
                    )
                yield Cause(name, shift.before, shift.after, effect)

    def _of_limits(self) -> Iterator[Cause]:
        """A job that never reached the other's limit does not show whether it had one."""
        if not ((before := self._was.job) and (after := self._now.job)):
            return
        for name in _LIMITS:
            was, now = (getattr(job.limits, name) for job in (before, after))
            if was != now and (was or _peak(before, name) > now) and (now or _peak(after, name) > was):
                effect = self._simulated(name, was, now)
                if effect is None:
                    effect = math.log((was or _peak(before, name)) / (now or _peak(after, name)))
                yield Cause(name, was, now, effect)

    def _of_steps(self, unexplained: float) -> Iterator[Cause]:
        """Neither job can be run in the other's steps, so they get what nothing else explains."""
        was, now = self.before.clock, self.after.clock
        if was.steps and now.steps and was.is_asynchronous != now.is_asynchronous:
            yield Cause("asynchronous", was.is_asynchronous, now.is_asynchronous, unexplained)
            unexplained = 0
        sizes = was.rollouts_a_step, now.rollouts_a_step
        if sizes[0] and sizes[1] and sizes[0] != sizes[1]:
            most = math.log(sizes[1] / sizes[0])
            # Steps can grow with their size, and at most in proportion.
            effect = float(np.clip(unexplained, min(0, most), max(0, most))) if unexplained else most
            yield Cause("size", *sizes, effect)

    def _simulated(self, name: str, was: float | None, now: float | None) -> float | None:
        """Each job is run with the other's value, since two changes may matter only together."""
        effects = [
            sign * math.log(max(_total_with(job, name, own, other) / job.baseline.total, 0.01))
            for job, own, other, sign in ((self._was.job, was, now, 1), (self._now.job, now, was, -1))
            if job and job.fits and job.has_times and self.measure != "rollout"
        ]
        return sum(effects) / len(effects) if effects else None


def _total_with(job: RecordedJob, name: str, own: float | None, other: float | None) -> float:
    schedule = job.schedule
    if name in _LIMITS:
        return simulate(schedule.limited(**{name: None if other is None else round(other)})).total
    times = schedule.training if name == "training" else schedule.seconds[name]
    times = times * (other or 0) / own if own else times + (other or 0)
    changed = replace(schedule, training=times) if name == "training" else schedule.timed(**{name: times})
    return simulate(changed).total


def _peak(job: RecordedJob, limit: str) -> int:
    return (job.baseline.in_flight() if limit == "slots" else job.baseline.starting()).peak()


def _difference(was: Average, now: Average) -> Shift:
    """The jobs are independent, so the reaches of their intervals add as squares."""
    if not (was.interval and now.interval):
        return Shift(was.seconds, now.seconds, None)
    below = math.hypot(now.seconds - now.interval[0], was.interval[1] - was.seconds)
    above = math.hypot(now.interval[1] - now.seconds, was.seconds - was.interval[0])
    change = now.seconds - was.seconds
    return Shift(was.seconds, now.seconds, (change - below, change + above))


def _ratio(was: Average | None, now: Average | None) -> Shift | None:
    if not (was and now and was.seconds and now.seconds):
        return None
    logs = _difference(_logs(was), _logs(now)).interval
    return Shift(was.seconds, now.seconds, logs and (math.expm1(logs[0]), math.expm1(logs[1])))


def _logs(average: Average) -> Average:
    low, high = average.interval or (0, 0)
    return Average(math.log(average.seconds), (math.log(low), math.log(high)) if low > 0 else None)
