"""Finds how many sandboxes a job could start at once, and so how long each start waited for its turn."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from measurements.jobs.in_flight import InFlight
from measurements.statistics.intervals import Floats, Mask

# So many show the limit as well as all would.
ENOUGH_STARTS = 20_000
LEAST_QUEUED = 6
# A start that failed while it waited, or a clock's rounding, gives a few impossible times.
MOST_IMPOSSIBLE = 0.01
# Under contention the first starts of a burst are as slow as the last. Behind a limit they are not.
ALIKE_WITHIN = 1.5
# A limit must explain this much of how the starts' times vary.
LEAST_EXPLAINED = 0.5
# Any times look like a queue once they are sorted. A real one is deep, and lets starts out more evenly
# than chance would, for which this is 1.
LEAST_DEPTH, MOST_UNEVEN = 3, 0.65


def find_start_limit(requests: Floats, seconds: Floats) -> int | None:
    """The number of first-come servers that explains the starts, if it does so clearly better than none."""
    first = np.argsort(requests, kind="stable")[:ENOUGH_STARTS]
    requests, seconds = requests[first], seconds[first]
    if len(first) <= LEAST_QUEUED:
        return None
    peak = InFlight(requests, seconds).peak()
    return _as_requested(_Line(requests, requests + seconds), peak) or _as_ended(requests, seconds, peak)


def start_waits(requests: Floats, seconds: Floats, limit: int) -> Floats:
    """Starts are served as they were requested. Where that cannot be, they are served as they ended."""
    ends = requests + seconds
    order = np.argsort(requests, kind="stable")
    if not _Line(requests[order], ends[order]).served_by(limit).is_possible:
        order = np.argsort(ends, kind="stable")
    waits = np.empty(len(order))
    waits[order] = _Line(requests[order], ends[order]).served_by(limit).waits
    return np.minimum(waits, seconds)


@dataclass(frozen=True)
class _Served:
    waits: Floats
    own: Floats
    slack: float

    @property
    def is_queued(self) -> Mask:
        return self.waits > self.slack

    @property
    def is_possible(self) -> bool:
        return bool((self.own < -self.slack).sum() <= MOST_IMPOSSIBLE * self.is_queued.sum())

    @property
    def ratio(self) -> float:
        """Of the own times of those that did not wait to those of the others."""
        queued = self.own[self.is_queued]
        if len(queued) < LEAST_QUEUED or queued.mean() <= self.slack or self.is_queued.all():
            return np.inf
        return float(self.own[~self.is_queued].mean() / queued.mean())

    @property
    def explains(self) -> bool:
        is_alike = 1 / ALIKE_WITHIN <= self.ratio <= ALIKE_WITHIN
        return is_alike and bool(self.own.var() < (1 - LEAST_EXPLAINED) * (self.own + self.waits).var())


@dataclass(frozen=True)
class _Line:
    """Starts, in the order in which they are served."""

    requests: Floats
    ends: Floats

    @cached_property
    def _freed(self) -> Floats:
        return np.sort(self.ends)

    @cached_property
    def _slack(self) -> float:
        return 1e-6 + 0.01 * float(np.quantile(self.ends - self.requests, 0.01))

    def served_by(self, servers: int) -> _Served:
        """With that many, the nth start gets a server once n less that many have ended."""
        waits = np.zeros(len(self.ends))
        waits[servers:] = np.maximum(self._freed[:-servers] - self.requests[servers:], 0)
        return _Served(waits, self.ends - self.requests - waits, self._slack)


def _as_requested(line: _Line, peak: int) -> int | None:
    """Where starts overtake each other, too few servers give negative times, and a wrong count adds noise."""
    if line.served_by(1).is_possible:  # none overtakes, so the order says no more than the ends do
        return None

    def noise(servers: int) -> float:
        served = line.served_by(servers)
        return float(served.own.var()) if served.is_possible else np.inf

    rough = min(_ladder(peak), key=noise)
    best = min(range(max(1, int(rough / 1.1)), int(rough * 1.1) + 2), key=noise)
    return best if noise(best) < np.inf and line.served_by(best).explains else None


def _as_ended(requests: Floats, seconds: Floats, peak: int) -> int | None:
    """Requests of one moment have no order. The limit is then where all starts' own times are alike."""
    order = np.argsort(requests + seconds, kind="stable")
    line = _Line(requests[order], (requests + seconds)[order])
    rough = next((each for each in _ladder(peak) if line.served_by(each).ratio <= 1 + 1e-6), None)
    if rough is None:
        return None
    near = range(max(1, int(rough / 1.1) - 1), rough + 1)
    best = min(near, key=lambda servers: abs(np.log(line.served_by(servers).ratio)))
    served = line.served_by(best)
    if not served.explains:
        return None
    queued = served.own[served.is_queued]
    unevenness = best * queued.var() / queued.mean() ** 2
    is_in_order = bool((np.diff(line.requests) > 0).mean() > 1 - MOST_IMPOSSIBLE)
    is_clear = (
        is_in_order
        or unevenness < MOST_UNEVEN**8
        or (peak >= LEAST_DEPTH * best and unevenness < MOST_UNEVEN)
    )
    return best if is_clear else None


def _ladder(peak: int) -> list[int]:
    """Each at most a tenth, or one, above the last."""
    return np.unique(
        np.geomspace(1, max(1, peak), 12 * int(np.log(peak + 1)) + 12).round().astype(int)
    ).tolist()
