"""Each replayed rollout's times, from which two backends are compared, and a replay with its job."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from measurements.jobs.recording import RecordedRollout
from measurements.jobs.rollout import TAXED
from measurements.jobs.schedule.changes.backend import Difference
from measurements.jobs.tax import interval_of
from measurements.samples import Sample
from measurements.statistics.intervals import MIN_UNITS, Floats
from measurements.statistics.summary_part import SummaryPart


class RolloutTimes(SummaryPart):
    place: int
    """In the order of the replay, and so the same on every backend."""
    key: str
    commands: int = 0
    seconds: dict[str, float] = {}
    """By phase. Empty if it failed."""
    shared: dict[str, tuple[float, float]] = {}
    """The job's seconds and the replay's, over what both timed."""
    lost_seconds: float = 0

    @classmethod
    def of(cls, place: int, recorded: RecordedRollout, samples: Sequence[Sample]) -> Self | None:
        """None if the run ended before it did."""
        if samples[-1].duration_ms is None:
            return cls(place=place, key=recorded.key, lost_seconds=(samples[-1].age_ms or 0) / 1000)
        if samples[-1].metric != "teardown":
            return None
        timed = [(each.metric, (each.duration_ms or 0) / 1000) for each in samples]
        commands = [its for metric, its in timed if metric == "step"]
        seconds = {metric: its for metric, its in timed if metric in TAXED}
        shared = {phase: (its, seconds[phase]) for phase, its in recorded.seconds.items() if phase in seconds}
        pairs = zip(recorded.steps, commands, strict=False)
        if both := [(step.seconds, ours) for step, ours in pairs if step.seconds is not None]:
            shared["exec"] = sum(theirs for theirs, _ in both), sum(ours for _, ours in both)
        seconds["exec"] = sum(commands)
        return cls(place=place, key=recorded.key, commands=len(commands), seconds=seconds, shared=shared)

    def count(self, phase: str) -> int:
        return self.commands if phase == "exec" else phase in self.seconds


class ReplayTimes(SummaryPart):
    concurrency: int
    starts: int
    """The most sandboxes that it started at once."""
    speed: float
    ended: int
    rollouts: list[RolloutTimes]
    """Those that ended, or an even sample of them."""
    commands: list[float]
    """From `in_percentiles`."""

    def mean_seconds(self) -> dict[str, float]:
        """By phase, and for `exec` of one command."""
        counts = {phase: sum(each.count(phase) for each in self.rollouts) for phase in TAXED}
        return {
            phase: sum(each.seconds.get(phase, 0) for each in self.rollouts) / count
            for phase, count in counts.items()
            if count
        }

    def less(self, own: "ReplayTimes") -> Difference | None:
        """Both replayed one recording. Each rollout is set against itself, so their variety adds no noise."""
        by_place = {each.place: each for each in own.rollouts}
        pairs = [(each, by_place[each.place]) for each in self.rollouts if each.place in by_place]
        if not any(theirs.seconds and ours.seconds for theirs, ours in pairs):
            return None
        seconds, intervals = {}, {}
        for phase in TAXED:
            if rows := [row for pair in pairs if any(row := _added(phase, *pair))]:
                added, counts = np.array(rows).T
                seconds[phase] = float(added.sum() / counts.sum())
                intervals[phase] = interval_of(added, counts, are_independent=False)
        bounds = {phase: its for phase, its in intervals.items() if its}
        # Rollouts in flight together are not independent, so each slot must have been filled several times.
        if min(self.ended, own.ended) < MIN_UNITS * self.concurrency or bounds.keys() != seconds.keys():
            return Difference(seconds)
        return bounded(seconds, bounds)

    def for_each_command(self, difference: Difference) -> Difference:
        """No command can lose more than it took here, so the long ones lose more than the mean."""
        lengths = np.array([0, *self.commands])
        mean_saved = np.minimum.outer(lengths, self.commands).mean(axis=1)

        def spread(seconds: Mapping[str, float]) -> Mapping[str, float]:
            if seconds.get("exec", 0) >= 0:
                return seconds
            return {**seconds, "exec": -float(np.interp(-seconds["exec"], mean_saved, lengths))}

        bounds = difference.bounds
        return Difference(spread(difference.seconds), bounds and (spread(bounds[0]), spread(bounds[1])))

    def over_job(self, start_waits: Mapping[str, float]) -> dict[str, float]:
        """By phase: the replay's time over the job's own. `start_waits` are the job's, by key."""
        job: dict[str, float] = defaultdict(float)
        replay: dict[str, float] = defaultdict(float)
        for each in self.rollouts:
            for phase, (theirs, ours) in each.shared.items():
                # The wait of a rollout that is not on the job's clock is not known.
                if phase != "startup" or each.key in start_waits:
                    job[phase] += theirs - (start_waits[each.key] if phase == "startup" else 0)
                    replay[phase] += ours
        return {phase: replay[phase] / its for phase, its in job.items() if its > 0 < replay[phase]}


def in_percentiles(seconds: Sequence[float]) -> list[float]:
    """The mean of each hundredth, from the shortest."""
    so_far, count = np.cumsum([0, *sorted(seconds)]), len(seconds)
    means: Floats = (
        np.diff(np.interp(np.linspace(0, count, 101), range(count + 1), so_far)) * 100 / max(1, count)
    )
    return list(map(float, means))


def _added(phase: str, theirs: RolloutTimes, ours: RolloutTimes) -> tuple[float, int]:
    """Seconds, and how many times the phase ran. A failed rollout starts again, so its life is startup."""
    lost = theirs.lost_seconds - ours.lost_seconds if phase == "startup" else 0
    count = min(theirs.count(phase), ours.count(phase))
    return lost + (theirs.seconds[phase] - ours.seconds[phase] if count else 0), count


def bounded(seconds: Mapping[str, float], intervals: Mapping[str, tuple[float, float]]) -> Difference:
    lows, highs = ({phase: its[side] for phase, its in intervals.items()} for side in (0, 1))
    return Difference(seconds, (lows, highs))
