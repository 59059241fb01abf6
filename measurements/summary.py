"""All that pages, claims, comparisons and the tax need of a series, so that none reads its samples."""

from collections.abc import Iterable

import numpy as np

from measurements.samples import Case, Sample
from measurements.statistics import load
from measurements.statistics.columns import Columns, Mask, median_of_known, medians_by_group
from measurements.statistics.costs import Costs, trial_costs
from measurements.statistics.distribution import Distribution, distribution_of
from measurements.statistics.failures import FailureGroup, group_failures
from measurements.statistics.images import ImageSummary, summarize_images
from measurements.statistics.metric import MetricSummary, summarize_metric
from measurements.statistics.stored import Stored


class Summary(Stored):
    """None means "not measured", never zero."""

    case: Case
    trials: int = 0
    failed: int = 0
    """Trials in which any operation failed."""
    samples: int = 0
    """All of them, failed ones too."""
    metrics: dict[str, MetricSummary] = {}
    """Those with any sample. PostgreSQL does not keep the order of keys, so go through METRICS."""
    failures: tuple[FailureGroup, ...] = ()
    trial_ms: Distribution | None = None
    """All the timed operations of a successful trial together, from its startup to its teardown."""
    costs: Costs | None = None
    images: tuple[ImageSummary, ...] = ()

    bytes_to_first_output: Distribution | None = None
    """Fetched from the store by a trial. Under `burst`, a burst's bytes over its trials."""
    bytes_per_trial: Distribution | None = None
    bytes_published: Distribution | None = None

    sandboxes_per_second: float | None = None
    idle_memory_bytes: float | None = None
    late_median_ms: float | None = None
    late_p95_ms: float | None = None
    late_max_ms: float | None = None
    client_limited: bool = False
    """Trials began so late that the result says as much about our client as about the backend."""

    @property
    def failure_rate(self) -> float:
        return self.failed / self.trials if self.trials else 0.0

    @property
    def other_failures(self) -> int:
        """Failed trials whose cause is too rare to be among `failures`."""
        return self.failed - sum(group.trials for group in self.failures)


def summarize(case: Case, samples: Iterable[Sample]) -> Summary:
    """The same samples give the same summary, in whatever order they come."""
    columns = Columns.of(case, samples)
    if not columns.trials:
        return Summary(case=case)
    metrics = {metric: summarize_metric(columns, metric) for metric in columns.metrics}
    startup_ms = metrics["startup"].median_ms if "startup" in metrics else None
    late_median_ms, late_p95_ms, late_max_ms = load.lateness(columns)
    return Summary(
        case=case,
        trials=columns.trials,
        failed=int(columns.trial_failed.sum()),
        samples=len(columns.rows),
        metrics=metrics,
        failures=tuple(group_failures(columns)),
        trial_ms=_trial_ms(columns),
        costs=trial_costs(case, columns),
        images=tuple(summarize_images(columns)),
        bytes_to_first_output=_bytes(columns, "bytes_fetched", columns.is_metric("create", "startup")),
        bytes_per_trial=_bytes(columns, "bytes_fetched", ~columns.is_metric("publish")),
        bytes_published=_bytes(columns, "bytes_published", columns.ok),
        sandboxes_per_second=load.throughput(case, columns),
        idle_memory_bytes=median_of_known(columns.rows["memory_bytes"][columns.ok]),
        late_median_ms=late_median_ms,
        late_p95_ms=late_p95_ms,
        late_max_ms=late_max_ms,
        client_limited=load.is_client_limited(late_p95_ms, startup_ms),
    )


def _trial_ms(columns: Columns) -> Distribution | None:
    succeeded = ~columns.trial_failed
    if not succeeded.any():
        return None
    totals = columns.ms_by_trial(~columns.is_part() & ~columns.is_metric("publish"))
    units, unit_ms = medians_by_group(columns.unit_of_trial[succeeded], totals[succeeded])
    return distribution_of(unit_ms, columns.round_of_unit[units], int(succeeded.sum()))


def _bytes(columns: Columns, field: str, chosen: Mask) -> Distribution | None:
    """Each unit's bytes over its trials. A unit that only failed stopped early, and is left out."""
    chosen = chosen & ~np.isnan(columns.rows[field])
    if not chosen.any():
        return None
    units = columns.unit_of(chosen)
    successes = np.bincount(columns.unit_of_trial[~columns.trial_failed], minlength=columns.units)
    [counted] = (np.bincount(units, minlength=columns.units) * successes).nonzero()
    if not len(counted):
        return None
    totals = np.bincount(units, columns.rows[field][chosen], columns.units)[counted]
    trials = np.bincount(columns.unit_of_trial)[counted]
    return distribution_of(totals / trials, columns.round_of_unit[counted], int(trials.sum()))
