"""One metric of one series: its median, percentiles and distribution."""

from functools import lru_cache

import numpy as np

from measurements.statistics.columns import Columns, first_of_each, medians_by_group
from measurements.statistics.distribution import Distribution, distribution_of
from measurements.statistics.intervals import Floats, Ints, quantile, quantile_interval

# With fewer, no sample lies beyond the percentile.
MIN_SAMPLES_P95 = 20
MIN_SAMPLES_P99 = 100
# An ECDF is drawn through each percent, and more finely in the slow tail.
ECDF_SHARES = np.concatenate([np.arange(1, 100) / 100, [0.995, 0.998, 0.999, 0.9999, 1.0]])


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

    @property
    def median_ms(self) -> float | None:
        return self.median

    @property
    def median_low_ms(self) -> float | None:
        return self.median_low

    @property
    def median_high_ms(self) -> float | None:
        return self.median_high

    @property
    def failure_rate(self) -> float:
        return self.failed / self.trials


def summarize_metric(columns: Columns, metric: str) -> MetricSummary:
    chosen = columns.is_metric(metric)
    trials = int(np.count_nonzero(columns.count_by_trial(chosen)))
    failed = int(np.count_nonzero(columns.count_by_trial(chosen & ~columns.ok)))
    chosen &= columns.ok
    durations = columns.rows["ms"][chosen]
    if not len(durations):
        return MetricSummary(trials=trials, failed=failed)

    units, unit_ms = medians_by_group(columns.unit_of(chosen), durations)
    ordered = np.sort(durations)
    has_p95, has_p99 = len(ordered) >= MIN_SAMPLES_P95, len(ordered) >= MIN_SAMPLES_P99
    independent = len(ordered) == len(units)
    ecdf_ms, ecdf_shares = _ecdf(ordered)
    return MetricSummary(
        **vars(distribution_of(unit_ms, columns.round_of_unit[units], trials)),
        failed=failed,
        samples=len(ordered),
        p95_ms=quantile(ordered, 0.95) if has_p95 else None,
        p99_ms=quantile(ordered, 0.99) if has_p99 else None,
        p95_interval_ms=quantile_interval(ordered, 0.95) if has_p95 and independent else (None, None),
        p99_interval_ms=quantile_interval(ordered, 0.99) if has_p99 and independent else (None, None),
        ecdf_ms=ecdf_ms.tolist(),
        ecdf_shares=ecdf_shares.tolist(),
    )


def _ecdf(ordered: Floats) -> tuple[Floats, Floats]:
    """Points that lie on the true ECDF. Up to 100 samples, that is all of its steps."""
    points = ordered[_ecdf_ranks(len(ordered))]
    points = points[first_of_each(points)]
    return points, ordered.searchsorted(points, side="right") / len(ordered)


@lru_cache(maxsize=1024)
def _ecdf_ranks(samples: int) -> Ints:
    return np.unique(np.append(0, np.ceil(np.round(ECDF_SHARES * samples, 6)).astype(np.int64) - 1))
