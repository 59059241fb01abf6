"""What one backend in one run says about one test. This is the only place that confirms or contradicts."""

from collections.abc import Iterator

from measurements import units
from measurements.claims.controls import against_itself, control_of_value
from measurements.claims.models.claim_test import SIZES, ClaimTest
from measurements.claims.readings import Observation, trials_for_interval
from measurements.claims.verdicts import (
    POSITIVE,
    Amount,
    Claimed,
    ClaimVerdict,
    Control,
    Ruling,
    Standing,
    show_exactly,
)
from measurements.claims.wording import difference, label_of, set_apart
from measurements.models import Participant, Run
from measurements.samples import METRICS, Family, Origin
from measurements.statistics import comparison
from measurements.statistics.intervals import MIN_UNITS
from measurements.statistics.metric import MetricSummary
from measurements.statistics.ranking import fails_too_often

NO_VERDICT = "Our figure is shown beside the publisher’s, with no verdict."
_WITHHELD = {
    "positive": "The test passed, but its control failed: the run was not steady. Measure it again.",
    "not run": "The test passed, but the run has too few rounds for its control.",
}


def ruling_on(test: ClaimTest, place: int, subject: Observation, baseline: Observation | None) -> Ruling:
    """`place` is the test's among its claim's."""
    ours = subject.reading.amount
    if test.is_ratio and baseline:
        gain = _compare(baseline, subject)
        ours = Amount(value=gain.ratio, low=gain.low, high=gain.high)

    run = subject.participant.run
    verdict, control = ClaimVerdict.INCONCLUSIVE, None
    if run.origin != Origin.MEASURED:
        standing, reason = Standing.SECOND_HAND, f"The run was {run.origin}, not measured here."
    elif test.only_shows_a_figure or (reason := next(_obstacles(test, ours, subject, baseline), "")):
        standing = Standing.NOTHING
    elif subject.participant.family != Family.REFERENCE:
        standing, (verdict, reason) = Standing.SYSTEM, _against_the_claim(test, ours, subject.participant)
    else:
        assert baseline
        standing, (verdict, reason) = Standing.MECHANISM, _direction(test, subject, baseline)
    if test.only_shows_a_figure:
        verdict, reason = ClaimVerdict.CITED, NO_VERDICT
    else:
        # The standing stays, or a claim would pass over a run whose control failed and follow a luckier one.
        control = _control(test, subject, baseline)
        if verdict in POSITIVE and control.result != "negative":
            verdict, reason = ClaimVerdict.INCONCLUSIVE, _WITHHELD[control.result]
    return Ruling(
        test=place,
        label=label_of(test),
        metric=test.measure if test.measure in METRICS else "",
        unit=test.claimed_unit,
        claimed=claimed_by(test),
        ours=ours,
        profile=str(subject.tax.profile) if subject.tax else "",
        caveats=tuple(dict.fromkeys(each for side in (subject, baseline) if side for each in _caveats(side))),
        run=run.pk,
        origin=run.origin,
        subject=subject.reading,
        baseline=baseline.reading if baseline else None,
        contrast=f"{set_apart(subject, baseline)} against {set_apart(baseline, subject)}" if baseline else "",
        standing=standing,
        verdict=verdict,
        reason=reason,
        control=control,
    )


def claimed_by(test: ClaimTest) -> Claimed:
    unit = test.claimed_unit
    ends = sorted(each for each in (test.value, test.other_end) if each is not None)
    wording = test.wording or " to ".join(show_exactly(each, unit) for each in ends) or "no figure"
    side = "above" if test.side == "above" else "below"
    return Claimed(side=side, value=test.value, other_end=test.other_end, wording=wording)


def is_the_system(participant: Participant, system: str) -> bool:
    """As it stood during the run. Attesting a reference backend does not make it the vendor's."""
    is_real = participant.family == Family.REAL and participant.attested
    return is_real and participant.system.casefold() == system.casefold()


def needs_baseline(test: ClaimTest, subject: Observation) -> bool:
    """The system itself is compared with the claimed value, so only a ratio needs its baseline."""
    return test.is_ratio or subject.participant.family == Family.REFERENCE


def _control(test: ClaimTest, subject: Observation, baseline: Observation | None) -> Control:
    if baseline and needs_baseline(test, subject):
        return against_itself(test, baseline)
    return control_of_value(test, subject)


def _obstacles(
    test: ClaimTest, ours: Amount, subject: Observation, baseline: Observation | None
) -> Iterator[str]:
    """Why this evidence can decide nothing, whatever its numbers are."""
    participant = subject.participant
    is_reference = participant.family == Family.REFERENCE
    sides = [subject, baseline] if baseline and needs_baseline(test, subject) else [subject]
    is_timed = test.measure not in SIZES
    emulated = [side.participant.name for side in sides if side.participant.facts.emulated_cpu and is_timed]

    if participant.run.status != Run.Status.FINISHED:
        yield "The run did not finish."
    if is_reference:
        if test.is_absolute_time:
            yield "A reference backend cannot confirm or contradict an absolute time."
        if baseline is None:
            yield "A reference backend can only be compared with a baseline, and this test has none."
        if not test.direction:
            yield "A reference backend can only show a direction, and this test allows either."
        if 0 < len(emulated) < len(sides):
            yield f"Only {emulated[0]} had an emulated CPU, so the times cannot be compared."
    else:
        if not is_the_system(participant, test.claim.system):
            yield f"During the run, {participant.name} was not attested to be {test.claim.system}."
        if emulated:
            yield f"{emulated[0]} had an emulated CPU."
        for side in sides:
            if side.participant.family != Family.REAL:
                yield f"The baseline, {side.participant.name}, is not a real system."
            if side.summary.client_limited and is_timed:
                yield "The envtax client could not keep up with the load."
            if side.tax and side.tax.at_least:
                yield f"Our share is only a lower bound: {side.tax.at_least_reasons[0]}."
    for side in sides:
        if fails_too_often(side.summary):
            share = units.percent(side.summary.failure_rate)
            yield f"{share} of the trials of {side.reading.backend} failed."
    for side in sides:
        if side.reading.amount.low is None or side.reading.amount.high is None:
            yield _why_no_interval(test, side)
    if ours.low is None or ours.high is None:
        yield "A value of zero leaves the ratio without an interval."


def _why_no_interval(test: ClaimTest, side: Observation) -> str:
    name, unit, found = side.reading.backend, side.summary.case.kind.unit, side.distribution
    needed = trials_for_interval(test.percentile) if test.percentile else MIN_UNITS
    if test.percentile and isinstance(found, MetricSummary):
        if found.samples > found.units:
            return f"A {test.statistic} has no interval, because samples within a {unit} are not independent."
        if found.units >= needed:
            failed = f"{found.failed} of the trials of {name} failed, and a failure counts as too slow"
            return f"The {test.statistic} has no upper bound, because {failed}."
    had = f", and it has {found.units}" if found else ""
    return f"For an interval, {name} needs at least {needed} successful {unit}s{had}."


def _against_the_claim(test: ClaimTest, ours: Amount, participant: Participant) -> tuple[ClaimVerdict, str]:
    assert ours.low is not None and ours.high is not None
    limit, high = test.limit, ours.high
    claimed = f"the claimed {show_exactly(limit, test.claimed_unit)}"
    round_trip = participant.facts.round_trip_ms if test.inside_server else 0
    # Inside the server, the time was somewhere between ours less the round trip, and ours.
    low = ours.low - round_trip if round_trip is not None else 0
    if high < limit or low > limit:
        side = "below" if high < limit else "above"
        allowing = ", even with the round trip subtracted" if round_trip and side == "above" else ""
        verdict = ClaimVerdict.CONFIRMED if side == test.side else ClaimVerdict.CONTRADICTED
        return verdict, f"The whole 95% interval is {side} {claimed}{allowing}."
    if ours.low <= limit:
        return ClaimVerdict.INCONCLUSIVE, f"The 95% interval includes {claimed}."
    if round_trip is None:
        return ClaimVerdict.INCONCLUSIVE, f"We measured more than {claimed}, but the round trip is not known."
    return (
        ClaimVerdict.INCONCLUSIVE,
        f"The round trip of {units.duration(round_trip)} could explain the excess.",
    )


def _direction(test: ClaimTest, subject: Observation, baseline: Observation) -> tuple[ClaimVerdict, str]:
    found = _less_or_more(subject, baseline)
    as_claimed = comparison.Verdict.FASTER if test.direction == "lower" else comparison.Verdict.SLOWER
    verdicts = {
        as_claimed: ClaimVerdict.REPRODUCED,
        comparison.Verdict.INCONCLUSIVE: ClaimVerdict.INCONCLUSIVE,
    }
    return verdicts.get(found, ClaimVerdict.NOT_REPRODUCED), difference(test, subject, baseline, found)


def _less_or_more(subject: Observation, baseline: Observation) -> comparison.Verdict:
    if subject.tax is None:
        return _compare(subject, baseline).verdict
    a, b = subject.reading.amount, baseline.reading.amount
    if not (a.value and a.low and a.high and b.value and b.low and b.high):
        return comparison.Verdict.INCONCLUSIVE
    # Shares have no paired bootstrap, so this takes the widest ratio that their own intervals allow.
    return comparison.judge(a.value / b.value, a.low / b.high, a.high / b.low)


def _compare(a: Observation, b: Observation) -> comparison.Comparison:
    # Rounds pair backends within a case. Nothing promises that those of two cases were side by side.
    return comparison.compare(a.distribution, b.distribution, paired=a.summary.case == b.summary.case)


def _caveats(side: Observation) -> Iterator[str]:
    if side.summary.client_limited:
        yield "envtax started trials late"
    if side.summary.busy_host:
        yield "the host was busy"
    if isinstance(metric := side.distribution, MetricSummary) and metric.drift and metric.drift.flagged:
        yield f"the times of {side.reading.backend} drifted during the run"
    if side.tax:
        yield from side.tax.caveats
