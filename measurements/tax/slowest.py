"""The slowest of R rollouts, each of which takes an environment's time E plus a lognormal model time L.

With F the distribution of E + L, and F_0 that of L, the environment delays the slowest rollout by the
integral of F_0(t)^R - F(t)^R. Integrating that difference keeps a millisecond exact beside an hour.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import scipy

from measurements.statistics.intervals import Floats

# Panels follow L in half standard deviations of its logarithm, far enough for the slowest of 100,000.
_PANEL_SCORES = np.arange(-4.5, 7.1, 0.5)
_GAUSS_POINTS, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(3)
# Bounds the work where L is so narrow that every trial wants panels of its own.
_MAX_PANELS = 200
# So many resamples' chances fit in a core's cache, and a thousand take twice as long at once.
_ROWS_AT_ONCE = 125
# A deviation under a microsecond is below anything that we time.
_NO_DEVIATION_SECONDS = 1e-6


@dataclass(frozen=True)
class ModelTime:
    mean: float
    spread: float

    @property
    def is_fixed(self) -> bool:
        return self.mean * self.spread < _NO_DEVIATION_SECONDS or self._sigma == 0

    @property
    def _sigma(self) -> float:
        return math.sqrt(math.log1p(self.spread**2))

    def at_scores(self, scores: Floats) -> Floats:
        return self.mean * np.exp(self._sigma * scores - self._sigma**2 / 2)

    def chance_over(self, seconds: Floats) -> Floats:
        if self.is_fixed:
            return (seconds < self.mean).astype(np.float64)
        with np.errstate(divide="ignore"):
            logs = np.log(np.maximum(seconds, 0) / self.mean)
        return np.asarray(scipy.special.ndtr(-logs / self._sigma - self._sigma / 2))

    def expected_largest(self, rollouts: int) -> float:
        if self.is_fixed or rollouts == 1:
            return self.mean
        return _expected_largest(self, rollouts)


# It is the same for every backend on a page.
@lru_cache(maxsize=64)
def _expected_largest(model: ModelTime, rollouts: int) -> float:
    scores = np.linspace(-8, 10, 361)
    density = np.exp((rollouts - 1) * scipy.special.log_ndtr(scores) - scores**2 / 2)
    return float(np.average(model.at_scores(scores), weights=density))


class SlowestRollout:
    """Set up once for a list of E, then asked about any weights on them and any R."""

    def __init__(self, environment_seconds: Floats, model: ModelTime) -> None:
        self._seconds, self._model = environment_seconds, model

    @cached_property
    def _grid(self) -> tuple[Floats, Floats, Floats]:
        """At each time: its width, each E's chance to be running, and L's alone. One rollout needs none."""
        times, widths = _quadrature(np.unique(np.append(self._seconds, 0)), self._model)
        return widths, self._model.chance_over(times - self._seconds[:, None]), self._model.chance_over(times)

    def delay(self, weights: Floats, rollouts: int) -> Floats:
        """The seconds that the environment adds to the slowest rollout, for each row of weights."""
        if rollouts == 1:
            return weights @ self._seconds
        widths, running, running_if_free = self._grid
        if_free = _any_of(running_if_free, rollouts)
        rows = np.atleast_2d(weights)
        blocks = np.array_split(rows, math.ceil(len(rows) / _ROWS_AT_ONCE))
        added = np.concatenate([(_any_of(block @ running, rollouts) - if_free) @ widths for block in blocks])
        return np.reshape(np.maximum(added, 0), weights.shape[:-1])

    def chances(self, weights: Floats, rollouts: int) -> Floats:
        """For each E, the chance that it is the slowest rollout's, for each row of weights."""
        if rollouts == 1:
            return weights
        _, running, _ = self._grid
        ending = -np.diff(running, prepend=1, append=0)
        one_ends = weights @ ending
        slowest_ends = -np.diff(_any_of(weights @ running, rollouts), prepend=1, append=0)
        # The slowest's chance of ending in a span is divided among the E by their chances of ending there.
        scale = np.divide(slowest_ends, one_ends, out=np.zeros_like(one_ends), where=one_ends > 0)
        return np.asarray(weights * (np.clip(scale, 0, rollouts) @ ending.T))


def _any_of(chance: Floats, draws: int) -> Floats:
    """1 - (1 - chance)^draws, by doubling. It keeps a tiny chance exact, and is quicker than logarithms."""
    one = np.minimum(chance, 1)
    result, none = one.copy(), 1 - one
    for bit in f"{draws:b}"[1:]:
        result *= 2 - result
        if bit == "1":
            result *= none
            result += one
    return result


def _quadrature(offsets: Floats, model: ModelTime) -> tuple[Floats, Floats]:
    """Times and their weights, for integrating over the distributions of L plus each of `offsets`."""
    if model.is_fixed:
        # The integrand is then a staircase, and one point on each stair is exact.
        return model.mean + (offsets[:-1] + offsets[1:]) / 2, np.diff(offsets)
    edges = _panel_edges(offsets, model.at_scores(_PANEL_SCORES))
    half_widths = np.diff(edges)[:, None] / 2
    times = edges[:-1, None] + half_widths * (1 + _GAUSS_POINTS)
    return times.ravel(), (half_widths * _GAUSS_WEIGHTS).ravel()


def _panel_edges(offsets: Floats, quantiles: Floats) -> Floats:
    """Walk up in time, each step as long as the distribution that changes fastest there allows."""
    walked, starts, ends = [0.0], quantiles[:-1], quantiles[1:]
    while True:
        since = walked[-1] - offsets
        reach = np.interp(since, starts, ends, right=np.inf)
        # A long, quiet stretch ends where the next distribution begins.
        reach[since < 0] = quantiles[0]
        edge = float((offsets + reach).min())
        if math.isinf(edge):
            break
        walked.append(max(edge, math.nextafter(walked[-1], math.inf)))
    edges = np.array(walked)
    if len(edges) <= _MAX_PANELS:
        return edges
    widest = np.argsort(np.diff(edges))[-_MAX_PANELS // 4 :]
    evenly = np.linspace(0, len(edges) - 1, _MAX_PANELS // 2).astype(int)
    return np.take(edges, np.unique(np.concatenate([evenly, widest, widest + 1])))
