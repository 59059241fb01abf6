"""Chooses the changes worth trying on a job, and ranks them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

from measurements.jobs.rollout import TAXED
from measurements.jobs.schedule.change import Change
from measurements.jobs.schedule.changes import asynchronous, oversample, pool, slots, starts, timeout
from measurements.jobs.schedule.prediction import Measured, Prediction
from measurements.jobs.schedule.recorded import RecordedJob

# A smaller share of the job's time is within what a real change differs from the simulation by.
WORTH_CHANGING = 0.01
# These leave what the model learns from as it is.
_HARMLESS = frozenset(("slots", "starts", "pool", "backend"))
FASTER_MODEL = 2

Ladders = Mapping[str, Sequence[Any]]
"""By change, its values from the mildest to the strongest."""


def best_changes(job: RecordedJob, measured: Measured, backends: Iterable[str]) -> list[Prediction]:
    """Each change alone, the best pair, and the best pair that leaves training as it is. The best first."""
    search, schedule = _Search(job, measured), job.schedule
    ladders: dict[str, Sequence[Any]] = {"timeout": timeout.candidates(schedule)}
    if job.has_times:
        ladders |= {
            "slots": slots.candidates(schedule),
            "starts": starts.candidates(schedule),
            "pool": pool.candidates(schedule),
            "oversample": oversample.candidates(schedule),
        }
    options = [{name: values} for name, values in ladders.items() if values]
    options += [{"backend": [name]} for name in backends]
    chosen = [search.mildest(each) for each in options]
    # It requires other GPUs, so it is never half of a pair.
    chosen += [Change(asynchronous=value) for value in asynchronous.candidates(schedule)]
    pairs = [one | other for one, other in combinations(options, 2) if one.keys() != other.keys()]
    for some in (pairs, [each for each in pairs if each.keys() <= _HARMLESS]):
        if best := max(filter(search.needs_both, some), key=search.at_most, default=None):
            chosen.append(search.mildest(best, at_least=search.alone(best) + WORTH_CHANGING))
    worthwhile = [each for each in dict.fromkeys(chosen) if search.saved(each) >= WORTH_CHANGING]
    return _ranked(job, measured, worthwhile)


def ceilings(job: RecordedJob) -> list[Prediction]:
    """The most that any work on each phase could save."""
    changes = [Change(free=phase) for phase in TAXED if job.schedule.seconds[phase].any()]
    return [each for each in _ranked(job, Measured(), changes) if each.saved >= WORTH_CHANGING]


def mildest(job: RecordedJob, name: str, values: Sequence[Any]) -> Any:
    """The value of one change that a plan would suggest."""
    return _Search(job, Measured()).mildest({name: values}).settings[name]


def _ranked(job: RecordedJob, measured: Measured, changes: Iterable[Change]) -> list[Prediction]:
    return sorted((Prediction(job, each, measured) for each in changes), key=lambda each: -each.saved)


class _Search:
    """It keeps only each saving, since the simulations of a large job would fill the memory."""

    def __init__(self, job: RecordedJob, measured: Measured) -> None:
        self._job, self._measured = job, measured
        self._saved: dict[Change, float] = {}

    def saved(self, change: Change) -> float:
        if change not in self._saved:
            self._saved[change] = Prediction(self._job, change, self._measured).saved
        return self._saved[change]

    def at_most(self, ladders: Ladders) -> float:
        return self.saved(Change.of({name: values[-1] for name, values in ladders.items()}))

    def alone(self, pair: Ladders) -> float:
        return max(self.at_most({name: values}) for name, values in pair.items())

    def needs_both(self, pair: Ladders) -> bool:
        return self.at_most(pair) >= self.alone(pair) + WORTH_CHANGING

    def mildest(self, ladders: Ladders, at_least: float = WORTH_CHANGING) -> Change:
        """The values that come within a point of the best, and are still worth making."""
        chosen = {name: values[-1] for name, values in ladders.items()}
        for name, values in ladders.items():
            saved = {value: self.saved(Change.of(chosen | {name: value})) for value in values}
            best = max(saved.values())
            enough = max(best - WORTH_CHANGING, min(at_least, best))
            chosen[name] = next(value for value in values if saved[value] >= enough)
        return Change.of(chosen)
