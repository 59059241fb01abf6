"""Negative controls: each test asks its question once more, where the answer must be no.

A measured test compares one series with itself, its earlier rounds against its later ones. No unit is in
both halves, so a run that drifted or was disturbed fails the control.
"""

import math
from collections.abc import Sequence

from measurements import units
from measurements.claims.models.claim_test import SHARES, SIZES, ClaimTest
from measurements.claims.readings import Observation
from measurements.claims.verdicts import Amount, Control, Unit, show
from measurements.statistics.comparison import MARGIN, Verdict, compare
from measurements.statistics.distribution import Distribution
from measurements.statistics.drift import distribution_of
from measurements.statistics.intervals import MIN_UNITS
from measurements.statistics.metric import MetricSummary
from measurements.statistics.quantiles import quantile, quantile_interval

_Halves = tuple[list[float], list[float]]

_OF_A_COMPARISON = "the baseline is compared with itself, and its two halves must not clearly differ"
_OF_A_VALUE = (
    "the backend is compared with itself, and its two halves must not differ by as much as our figure "
    "differs from the claimed value"
)


def describe_control(test: ClaimTest) -> str:
    """What the control does, before any evidence. Blank where there is no verdict to control."""
    if test.only_shows_a_figure or not test.is_well_formed:
        return ""
    if test.kind == test.Kind.SUM:
        return "With any one part left out, or taken alone, the sum must no longer add up."
    if test.kind == test.Kind.RATIO:
        return f"The run is split in two: {_OF_A_COMPARISON}."
    on_a_reference = f" On a reference backend, {_OF_A_COMPARISON}." if test.has_baseline else ""
    return f"The run is split in two: {_OF_A_VALUE}.{on_a_reference}"


def control_of_sum(test: ClaimTest) -> Control:
    total = sum(test.parts)
    for part in test.parts:
        if test.value in (part, total - part):
            how = "alone" if test.value == part else "left out"
            return Control(result="positive", sentence=f"With {part:,} {how}, the total is still reached.")
    return Control(result="negative", sentence="No part can be left out, and none gives the total alone.")


def control_of_value(test: ClaimTest, subject: Observation) -> Control:
    """A claim that is wrong by the same factor as this one seems right must not pass on the same run."""
    ours = subject.reading.amount.value
    return against_itself(test, subject, max(ours / test.limit, test.limit / ours) if ours else math.inf)


def against_itself(test: ClaimTest, side: Observation, distance: float | None = None) -> Control:
    """`distance` is the factor by which the halves must not differ. None means by any clear margin."""
    name, distribution = _controlled(test, side)
    factor = max(distance or 0, 1 + MARGIN)
    if distribution and (halves := _halves(distribution)):
        unit: Unit = "bytes" if test.measure in SIZES else "ms"
        early, late = (_figure(half, test.percentile or 0.5) for half in halves)
        differ = _differ(halves) if distance is None else None
        if differ is None:
            differ = _is_beyond(early, late, factor) or _is_beyond(late, early, factor)
        seen = (
            f"the {test.statistic} {name} of {side.reading.backend} was {show(early.value, unit)} in the "
            f"first {len(halves[0])} {side.summary.case.kind.unit}s and {show(late.value, unit)} in the "
            f"last {len(halves[1])}"
        )
    elif (
        isinstance(distribution, MetricSummary) and (drift := distribution.drift) and drift.low and drift.high
    ):
        # A very long series, or a single window, does not keep its units' rounds. Its thirds are known.
        differ = drift.low > factor or drift.high < 1 / factor
        seen = (
            f"the median {name} of {side.reading.backend} in the last third of the run was "
            f"{units.ratio(drift.ratio)} that in the first third"
        )
    else:
        needed = f"at least {MIN_UNITS} successful rounds"
        return Control(result="not run", sentence=f"It requires {needed} of {side.reading.backend}.")
    outcome = "These clearly differ" if differ else "These do not clearly differ"
    if distance is not None and math.isfinite(distance):
        outcome += f" by {units.ratio(factor)}, which is how far our figure is from the claimed value"
    return Control(
        result="positive" if differ else "negative", sentence=f"{seen[0].upper()}{seen[1:]}. {outcome}."
    )


def _controlled(test: ClaimTest, side: Observation) -> tuple[str, Distribution | None]:
    """A share has no value for each unit, so its control uses the time that it is computed from."""
    if test.measure == "startup_share":
        return "startup time", side.summary.metrics.get("startup")
    if test.measure in SHARES:
        return "trial time", side.summary.trial_ms
    if test.measure in SIZES:
        return "size published" if test.measure == "bytes_published" else "size fetched", side.distribution
    return f"{test.measure} time", side.distribution


def _halves(distribution: Distribution) -> _Halves | None:
    """The units of the earlier rounds and those of the later ones, each in ascending order."""
    if not (rounds := sorted(set(distribution.unit_rounds))):
        return None
    first_late = rounds[len(rounds) // 2]
    pairs = list(zip(distribution.unit_values, distribution.unit_rounds, strict=True))
    early = [value for value, round in pairs if round < first_late]
    late = [value for value, round in pairs if round >= first_late]
    return (early, late) if min(len(early), len(late)) >= MIN_UNITS // 2 else None


def _differ(halves: _Halves) -> bool | None:
    """By the comparison that the test itself uses. None where the halves are too small for it."""
    found = compare(*map(distribution_of, halves), paired=False)
    return None if found.low is None else found.verdict in (Verdict.FASTER, Verdict.SLOWER)


def _figure(ordered: Sequence[float], share: float) -> Amount:
    """Where there are too few values for a bound, the most extreme one takes its place."""
    low, high = quantile_interval(ordered, share)
    return Amount(
        value=quantile(ordered, share),
        low=ordered[0] if low is None else low,
        high=ordered[-1] if high is None else high,
    )


def _is_beyond(one: Amount, other: Amount, factor: float) -> bool:
    assert one.low is not None and other.high is not None
    return one.low > other.high * factor
