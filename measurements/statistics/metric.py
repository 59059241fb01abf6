"""One metric of one series: its median, percentiles and distribution."""

import math
from bisect import bisect_right
from functools import cache, lru_cache
from itertools import chain

from measurements.statistics.distribution import Distribution, distribution_fields
from measurements.statistics.drift import Drift, measure_drift
from measurements.statistics.quantiles import quantile, quantile_interval
from measurements.statistics.trials import ByTrial, Trials

# With fewer, no sample lies beyond the percentile.
MIN_SAMPLES_P95 = 20
MIN_SAMPLES_P99 = 100
# An ECDF is drawn through each percent, and more finely in the slow tail.
ECDF_SHARES = (*(percent / 100 for percent in range(1, 100)), 0.995, 0.998, 0.999, 0.9999, 1.0)


class MetricSummary(Distribution):
    """In milliseconds. `trials` counts those that reached this operation."""

    failed: int
    """Trials in which this operation failed."""
    samples: int = 0
    """Successful ones. With none, every figure is None."""
    p95_ms: float | None = None
    p99_ms: float | None = None
    p95_interval_ms: tuple[float | None, float | None] = (None, None)
    """Only where each unit has one sample, as others are not independent. The upper bound needs the most."""
    p99_interval_ms: tuple[float | None, float | None] = (None, None)
    ecdf_ms: tuple[float, ...] = ()
    """Ascending, from the fastest sample to the slowest."""
    ecdf_shares: tuple[float, ...] = ()
    """The share of successful samples that took at most each of `ecdf_ms`."""
    drift: Drift | None = None

    @property
    def median_ms(self) -> float | None:
        return self.median

    @property
    def median_low_ms(self) -> float | None:
        return self.median_low

    @property
    def median_high_ms(self) -> float | None:
        return self.median_high


def summarize_metric(trials: Trials, metric: str) -> MetricSummary:
    failed = {each.trial for each in trials.failures if each.metric == metric}
    return summarize_times(trials, trials.timings[metric], failed)


def summarize_times(trials: Trials, timed: ByTrial, failed: set[int]) -> MetricSummary:
    if not timed:
        return MetricSummary(trials=len(failed), failed=len(failed))

    by_unit = trials.unit_medians(timed)
    ordered = sorted(chain.from_iterable(timed.values()))
    has_p95, has_p99 = len(ordered) >= MIN_SAMPLES_P95, len(ordered) >= MIN_SAMPLES_P99
    independent = len(ordered) == len(by_unit)
    ecdf = _ecdf(ordered)
    return MetricSummary(
        **distribution_fields(by_unit, trials.round_of_unit, len(timed.keys() | failed)),
        failed=len(failed),
        samples=len(ordered),
        p95_ms=quantile(ordered, 0.95) if has_p95 else None,
        p99_ms=quantile(ordered, 0.99) if has_p99 else None,
        p95_interval_ms=quantile_interval(ordered, 0.95) if has_p95 and independent else (None, None),
        p99_interval_ms=quantile_interval(ordered, 0.99) if has_p99 and independent else (None, None),
        ecdf_ms=tuple(ecdf),
        ecdf_shares=tuple(ecdf.values()),
        drift=measure_drift(trials, timed),
    )


def _ecdf(ordered: list[float]) -> dict[float, float]:
    """Points that lie on the true ECDF, as shares by time. Up to 100 samples, that is all of its steps."""
    count = len(ordered)
    if count <= 100:
        # Of equal times, the last one's share stands.
        return dict(zip(ordered, _every_share(count), strict=True))
    return {ordered[rank]: bisect_right(ordered, ordered[rank]) / count for rank in _ecdf_ranks(count)}


@cache
def _every_share(samples: int) -> list[float]:
    return [(rank + 1) / samples for rank in range(samples)]


@lru_cache(maxsize=1024)
def _ecdf_ranks(samples: int) -> list[int]:
    return sorted({0, *(math.ceil(round(share * samples, 6)) - 1 for share in ECDF_SHARES)})
