"""A test's measure, read from a series' stored summary."""

from dataclasses import asdict, dataclass

from measurements.claims.models.claim_test import SHARES, ClaimTest
from measurements.claims.verdicts import Amount, Reading
from measurements.models import Participant, Series
from measurements.selection.basis import Workload
from measurements.selection.cases import warm_and_cold
from measurements.statistics.distribution import Distribution
from measurements.summary import Summary
from measurements.tax import Tax, environment_tax, startup_share_interval


@dataclass(frozen=True)
class Observation:
    """A reading with what it was read from."""

    participant: Participant
    summary: Summary
    reading: Reading
    distribution: Distribution | None
    tax: Tax | None


def observe(test: ClaimTest, series: Series) -> Observation | None:
    """None where the series does not have the measure. One that lost it to failures is still evidence."""
    summary = series.summary
    if summary is None or not summary.trials or test.measure in series.unsupported_metrics:
        return None
    distribution, tax, twin = _distribution(test.measure, summary), None, None
    if test.measure in SHARES:
        tax, amount, twin = _share_of_iteration(test, series)
    elif distribution is None:
        amount = Amount()
    elif test.statistic != "median":
        metric = summary.metrics[test.measure]
        is_p95 = test.statistic == "p95"
        low, high = metric.p95_interval_ms if is_p95 else metric.p99_interval_ms
        amount = Amount(value=metric.p95_ms if is_p95 else metric.p99_ms, low=low, high=high)
    else:
        whole = _image_size(series.participant) if test.measure == "image_share" else 1
        if not whole:
            return None
        bounds = {
            "value": distribution.median,
            "low": distribution.median_low,
            "high": distribution.median_high,
        }
        amount = Amount(**{name: each / whole for name, each in bounds.items() if each is not None})
    if distribution is None and tax is None and summary.failed < summary.trials:
        return None
    reading = Reading(
        series=series.pk,
        twin_series=twin.pk if twin else None,
        backend=series.participant.name,
        family=series.participant.family,
        case=str(series.case),
        unit=test.measured_unit,
        amount=amount,
        trials=summary.trials,
        failed=summary.failed,
    )
    return Observation(series.participant, summary, reading, distribution, tax)


def _distribution(measure: str, summary: Summary) -> Distribution | None:
    others = {
        "trial": summary.trial_ms,
        "bytes_fetched": summary.bytes_per_trial,
        "image_share": summary.bytes_per_trial,
        "bytes_published": summary.bytes_published,
    }
    return others[measure] if measure in others else summary.metrics.get(measure)


def _image_size(participant: Participant) -> int:
    """0 where trials used several images, since no one size then goes with the median's bytes."""
    sizes = {each.unpacked_bytes for each in participant.facts.preparations}
    return sizes.pop() if len(sizes) == 1 else 0


def _share_of_iteration(test: ClaimTest, series: Series) -> tuple[Tax | None, Amount, Series | None]:
    """With the same backend's series under the other cache, where the profile's cold share draws on it."""
    # A test that compares the two caches must not mix them.
    stated = test.profile | {"cold_share": None} if test.baseline_cache else test.profile
    profile = Workload().changed(stated).under(series.case)
    weights = dict(zip(warm_and_cold(series.case), (1 - profile.cold_share, profile.cold_share), strict=True))
    [other] = weights.keys() - {series.case}
    twins = series.participant.series.filter(**asdict(other), stored_summary__isnull=False)
    twin = twins.first() if weights[other] else None
    summaries = {each.case: each.summary for each in (series, twin) if each}
    warm, cold = map(summaries.get, weights)

    tax = environment_tax(warm, cold, profile, interval=test.measure == "tax")
    if tax is None:
        return None, Amount(), twin
    if test.measure == "tax":
        return tax, Amount(value=tax.tax, low=tax.low, high=tax.high), twin
    low, high = startup_share_interval(warm, cold, profile)
    return tax, Amount(value=tax.startup_share, low=low, high=high), twin
