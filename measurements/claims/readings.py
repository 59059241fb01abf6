"""A test's measure, read from a series' stored summary."""

from dataclasses import dataclass

from measurements.claims.models.claim_test import SHARES, ClaimTest
from measurements.claims.verdicts import Amount, Reading
from measurements.models import Participant, Series
from measurements.statistics.distribution import Distribution
from measurements.summary import Summary
from measurements.tax import Profile, Tax, environment_tax, startup_share_interval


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
    distribution, tax = _distribution(test.measure, summary), None
    if test.measure in SHARES:
        tax, amount = _share_of_iteration(test, summary)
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


def _share_of_iteration(test: ClaimTest, summary: Summary) -> tuple[Tax | None, Amount]:
    profile = Profile.model_validate(test.profile)
    warm, cold = (None, summary) if summary.case.cache == "cold" else (summary, None)
    tax = environment_tax(warm, cold, profile, interval=test.measure == "tax")
    if tax is None:
        return None, Amount()
    if test.measure == "tax":
        return tax, Amount(value=tax.tax, low=tax.low, high=tax.high)
    low, high = startup_share_interval(warm, cold, profile)
    return tax, Amount(value=tax.startup_share, low=low, high=high)
