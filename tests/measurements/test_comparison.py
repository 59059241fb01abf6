import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from measurements.samples import Case
from measurements.statistics.comparison import compare, judge
from measurements.statistics.ranking import rank
from measurements.statistics.summary import summarize
from tests.support.factories import Fake, make_summary, samples_of


def summary_of(durations):
    return summarize(Case("warm"), samples_of(durations))


def startup_of(durations):
    return summary_of(durations).metrics["startup"]


def noisy(median, n, seed, noise=0.1):
    return median * np.random.default_rng(seed).lognormal(0, noise, n)


@pytest.mark.parametrize(
    ("ratio", "low", "high", "verdict"),
    [
        (0.9, 0.8, 0.99, "faster"),
        (1.1, 1.01, 1.2, "slower"),
        (1.03, 1.02, 1.04, "same"),
        (1.0, 0.95, 1.05, "same"),
        (1.04, 1.02, 1.06, "inconclusive"),
        (1.5, 1.0, 2.0, "inconclusive"),
    ],
)
def test_a_verdict_needs_both_certainty_and_size(ratio, low, high, verdict):
    assert judge(ratio, low, high) == verdict


@pytest.mark.parametrize(("paired", "n"), [(True, 20), (True, 41), (False, 20), (False, 41), (False, 2500)])
def test_the_interval_is_that_of_a_plain_bootstrap_with_widened_tails(paired, n):
    drift = np.linspace(1, 2, n)
    a, b = drift * noisy(120, n, 1), drift * noisy(100, n, 2)
    result = compare(startup_of(a), startup_of(b), paired)
    first, second = np.random.default_rng(3).integers(n, size=(2, 3000, n))
    ratios = np.median(a[first], axis=1) / np.median(b[first if paired else second], axis=1)
    tail = stats.norm.cdf(-np.sqrt(n / (n - 1)) * stats.t.ppf(0.975, n - 1))
    low, high = np.quantile(ratios, [tail, 1 - tail])
    assert result.ratio == pytest.approx(np.median(a) / np.median(b))
    assert [result.low, result.high] == pytest.approx([low, high], abs=0.08 * (high - low))


def test_pairing_cancels_drift_even_with_a_round_missing():
    drift = np.geomspace(100, 400, 40)
    a, b = startup_of([None if n == 7 else 1.2 * ms for n, ms in enumerate(drift)]), startup_of(drift)
    assert compare(a, b, paired=True).verdict == "slower"
    assert compare(a, b, paired=False).verdict == "inconclusive"


def test_a_few_windows_of_arrivals_are_compared_by_blocks_of_time():
    a, b = (make_summary(Case("steady", rate=5), Fake(ms), rounds=2).metrics["startup"] for ms in (100, 200))
    result = compare(a, b, paired=True)
    assert (result.verdict, result.paired) == ("faster", False)


def test_under_six_units_even_a_tenfold_gap_is_inconclusive():
    a, b = (
        make_summary(Case("burst", concurrency=8), Fake(ms), rounds=5).metrics["startup"] for ms in (1, 10)
    )
    result = compare(a, b, paired=True)
    assert (result.low, result.high, result.verdict, result.trials_needed) == (None, None, "inconclusive", 48)


def test_about_the_estimated_trials_do_decide_it():
    def shaped(median, n):
        return startup_of(median * np.exp(0.4 * stats.norm.ppf((np.arange(n) + 0.5) / n)))

    needed = compare(shaped(110, 20), shaped(100, 20), paired=False).trials_needed
    assert compare(shaped(110, needed), shaped(100, needed), paired=False).verdict == "slower"
    assert compare(shaped(110, needed // 3), shaped(100, needed // 3), paired=False).verdict == "inconclusive"


durations = st.lists(
    st.none() | st.sampled_from([0, 1e-320]) | st.floats(0.001, 1e7), min_size=1, max_size=25
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(durations, durations, st.booleans())
def test_swapping_the_sides_gives_the_reciprocal_and_never_an_infinity(a, b, paired):
    forward, back = (compare(startup_of(x), startup_of(y), paired) for x, y in ((a, b), (b, a)))
    assert (forward.low is None) == (back.low is None) == bool(forward.why_no_interval)
    if forward.low is not None:
        assert 0 < forward.low <= forward.ratio <= forward.high < np.inf
        assert [forward.low, forward.high] == pytest.approx([1 / back.high, 1 / back.low])


def test_backends_that_cannot_be_told_apart_share_a_rank():
    medians = {"slow": 300, "b": 101, "a": 100}
    places = rank({name: summary_of(noisy(ms, 20, 0)) for name, ms in medians.items()}, "startup", True)
    assert [(each.name, each.rank, each.shared) for each in places] == [
        ("a", 1, True),
        ("b", 1, True),
        ("slow", 3, False),
    ]


def test_a_rank_counts_the_backends_that_are_clearly_faster():
    places = rank({str(ms): summary_of([ms] * 6) for ms in (100, 104, 108)}, "startup", True)
    assert [(each.rank, each.shared) for each in places] == [(1, True), (1, True), (2, False)]


def test_an_erratic_backend_does_not_lift_a_slow_one_to_first_place():
    times = {"fast": [10, 11, 12] * 2, "slow": [200, 205, 210] * 2, "erratic": [8, 9, 10, 220, 240, 260]}
    places = rank({name: summary_of(ms) for name, ms in times.items()}, "startup", True)
    assert [(each.name, each.rank) for each in places] == [("fast", 1), ("erratic", 1), ("slow", 2)]


def test_only_backends_of_one_run_are_paired_in_ranks():
    drift = np.geomspace(100, 400, 40)
    summaries = {"a": summary_of(drift), "b": summary_of(1.2 * drift)}
    assert [each.rank for each in rank(summaries, "startup", lambda a, b: True)] == [1, 2]
    assert [each.rank for each in rank(summaries, "startup", lambda a, b: False)] == [1, 1]


def test_the_failing_the_thin_and_the_unmeasured_come_after_the_ranked():
    summaries = {
        "none": None,
        "fails": summary_of([1] * 18 + [None] * 2),
        "thin": summary_of([2] * 5),
        "one in twenty": summary_of([50] * 19 + [None]),
    }
    assert [(each.name, each.rank, each.why_unranked) for each in rank(summaries, "startup", True)] == [
        ("one in twenty", 1, ""),
        ("fails", None, "10.0% of trials failed"),
        ("thin", None, "fewer than 6 trials"),
        ("none", None, "not measured"),
    ]
