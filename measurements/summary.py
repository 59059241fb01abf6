"""All that pages, claims, comparisons and the tax need of a series, so that none reads its samples."""

from collections import Counter
from collections.abc import Iterable
from math import fsum

from measurements.samples import METRICS, PART_OF, Case, Sample
from measurements.statistics import load
from measurements.statistics.costs import Costs, trial_costs
from measurements.statistics.distribution import Distribution, distribution_fields
from measurements.statistics.failures import FailureGroup, group_failures
from measurements.statistics.images import ImageSummary, summarize_images
from measurements.statistics.metric import MetricSummary, summarize_metric
from measurements.statistics.summary_part import SummaryPart
from measurements.statistics.trials import Trials, median_of

SUMMARY_VERSION = 1
"""Raise it when a summary gains a part, so that stored ones are made again from their samples."""

_OF_A_WHOLE_TRIAL = frozenset(METRICS) - {"publish", *PART_OF}


class Summary(SummaryPart):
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


def summarize(case: Case, samples: Iterable[Sample]) -> Summary:
    """The same samples give the same summary, in whatever order they come."""
    trials = Trials(case, samples)
    if not trials.numbers:
        return Summary(case=case)
    metrics = {metric: summarize_metric(trials, metric) for metric in trials.timings}
    startup_ms = metrics["startup"].median_ms if "startup" in metrics else None
    late_median_ms, late_p95_ms, late_max_ms = load.lateness(trials)
    fetched = [(s, s.bytes_fetched) for s in trials.samples if s.bytes_fetched is not None]
    published = [(s, s.bytes_published) for s in trials.samples if s.bytes_published is not None]
    memory = [float(s.memory_bytes) for s in trials.samples if s.memory_bytes is not None and _is_ok(s)]
    return Summary(
        case=case,
        trials=len(trials.numbers),
        failed=len(trials.failed),
        samples=len(trials.samples),
        metrics=metrics,
        failures=group_failures(trials),
        trial_ms=_trial_ms(trials),
        costs=trial_costs(case, trials),
        images=summarize_images(trials),
        bytes_to_first_output=_bytes(trials, [e for e in fetched if e[0].metric in ("create", "startup")]),
        bytes_per_trial=_bytes(trials, [each for each in fetched if each[0].metric != "publish"]),
        bytes_published=_bytes(trials, [each for each in published if _is_ok(each[0])]),
        sandboxes_per_second=load.throughput(case, trials),
        idle_memory_bytes=median_of(memory) if memory else None,
        late_median_ms=late_median_ms,
        late_p95_ms=late_p95_ms,
        late_max_ms=late_max_ms,
        client_limited=load.is_client_limited(late_p95_ms, startup_ms),
    )


def _is_ok(sample: Sample) -> bool:
    return sample.duration_ms is not None


def _trial_ms(trials: Trials) -> Distribution | None:
    if not trials.succeeded:
        return None
    times = trials.times(_OF_A_WHOLE_TRIAL)
    by_unit = trials.unit_medians({trial: [fsum(times.get(trial, ()))] for trial in trials.succeeded})
    return Distribution(**distribution_fields(by_unit, trials.round_of_unit, len(trials.succeeded)))


def _bytes(trials: Trials, counts: list[tuple[Sample, int]]) -> Distribution | None:
    """Each unit's bytes over its trials. A unit that only failed stopped early, and is left out."""
    totals: dict[int, int] = {}
    for sample, count in counts:
        unit = trials.unit_of[sample.trial]
        totals[unit] = totals.get(unit, 0) + count
    if not totals or not (counted := totals.keys() & map(trials.unit_of.get, trials.succeeded)):
        return None
    sizes = Counter(trials.unit_of.values())
    by_unit = {unit: totals[unit] / sizes[unit] for unit in counted}
    return Distribution(**distribution_fields(by_unit, trials.round_of_unit, sum(sizes[u] for u in counted)))
