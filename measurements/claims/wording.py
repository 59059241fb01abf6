"""The words for what a test measures, and for how a backend differs from its baseline."""

from measurements.claims.models.claim_test import MEASURES, WHOLE_TIMES, ClaimTest
from measurements.claims.readings import Observation
from measurements.claims.verdicts import show
from measurements.samples import METRICS
from measurements.statistics.comparison import Verdict

_QUANTITIES = {
    "trial": "the median time of a whole trial",
    "batch": "the median time until a whole batch has finished",
    "bytes_fetched": "the number of bytes fetched",
    "bytes_published": "the number of bytes published",
    "startup_share": MEASURES["startup_share"],
}
_SENTENCES = {
    Verdict.FASTER: "{quantity} is lower for {ours} than for {theirs}.",
    Verdict.SLOWER: "{quantity} is higher for {ours} than for {theirs}.",
    Verdict.SAME: "{quantity} is about the same for {ours} as for {theirs}.",
    Verdict.INCONCLUSIVE: "this run cannot tell whether {quantity} is lower for {ours} or for {theirs}.",
}


def label_of(test: ClaimTest) -> str:
    if test.measure in WHOLE_TIMES:
        return f"{test.statistic} time of a whole {test.measure}"
    return f"{test.statistic} {test.measure}" if test.measure in METRICS else MEASURES[test.measure]


def quantity_of(test: ClaimTest) -> str:
    if test.measure in METRICS:
        return f"the {test.statistic} {test.measure} time"
    return _QUANTITIES.get(test.measure, f"the {MEASURES[test.measure]}")


def difference(test: ClaimTest, subject: Observation, baseline: Observation, found: Verdict) -> str:
    ours, theirs = (
        f"{set_apart(one, other)} ({show(one.reading.amount.value, one.reading.unit)})"
        for one, other in ((subject, baseline), (baseline, subject))
    )
    sentence = _SENTENCES[found].format(quantity=quantity_of(test), ours=ours, theirs=theirs)
    if subject.reading.backend == baseline.reading.backend:
        return f"With {subject.reading.backend}, {sentence}"
    return sentence[0].upper() + sentence[1:]


def set_apart(one: Observation, other: Observation) -> str:
    """Names `one` by what the other does not share with it."""
    case, other_case = one.summary.case, other.summary.case
    parts = []
    if one.reading.backend != other.reading.backend:
        parts.append(one.reading.backend)
    if case.variant != other_case.variant:
        parts.append(case.kind.modes.get(case.variant, case.variant))
    if case.cache != other_case.cache:
        parts.append(f"a {case.cache} image")
    return " with ".join(parts)
