import json
import random
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from scipy.stats import binom

from measurements.samples import Case, Sample, Status
from measurements.statistics.quantiles import quantile, quantile_interval
from measurements.statistics.summary import Summary, summarize
from tests.support.factories import EVERY_CASE, START, Fake, make_samples, make_summary, samples_of

WARM = Case("warm")


def startup_of(durations):
    return summarize(WARM, samples_of(durations)).metrics["startup"]


@pytest.mark.parametrize(
    ("n", "ranks"),
    [
        (5, (None, None)),
        (6, (1, 6)),
        (8, (1, 8)),
        (9, (2, 8)),
        (20, (6, 15)),
        (100, (40, 61)),
        (1000, (469, 532)),
    ],
)
def test_a_medians_interval_is_that_of_the_sign_test(n, ranks):
    found = startup_of(range(1, n + 1))
    assert (found.median_low_ms, found.median_high_ms) == ranks


@pytest.mark.parametrize(
    ("n", "p95", "p99"), [(19, None, None), (20, 19.05, None), (99, 94.1, None), (100, 95.05, 99.01)]
)
def test_percentiles_are_interpolated_and_need_enough_samples(n, p95, p99):
    found = startup_of(range(1, n + 1))
    assert (found.p95_ms, found.p99_ms) == pytest.approx((p95, p99))


def test_a_percentile_has_bounds_only_from_enough_independent_samples():
    assert startup_of(range(1, 101)).p95_interval_ms == (90, 100)
    assert startup_of(range(1, 72)).p95_interval_ms[1] is None
    assert make_summary(rounds=100).metrics["exec"].p95_interval_ms == (None, None)


def test_a_median_is_of_units_and_percentiles_are_of_samples():
    execs = {0: [1] * 20, 1: [5, 7], 2: [10]}
    samples = [Sample(trial, "exec", duration_ms=ms) for trial in execs for ms in execs[trial]]
    found = summarize(WARM, samples).metrics["exec"]
    assert (found.median_ms, found.units, found.samples, found.unit_rounds) == (6, 3, 23, ())
    assert found.p95_ms == pytest.approx(6.8)


def test_a_burst_is_one_unit_even_without_rounds():
    case = Case("burst", concurrency=8)
    samples = make_samples(case, Fake(), rounds=3)
    found = summarize(case, samples).metrics["startup"]
    assert (found.trials, found.units, found.median_low_ms) == (24, 3, None)
    assert summarize(case, [replace(each, round=None) for each in samples]).metrics["startup"].units == 1


def test_failures_are_counted_and_never_timed():
    found = startup_of([10, None, 30, None])
    assert (found.trials, found.failed, found.median_ms, found.unit_rounds) == (4, 2, 20, (0, 2))
    assert startup_of([None]).median_ms is None
    assert summarize(WARM, []) == Summary(case=WARM)


def test_a_whole_trial_counts_each_moment_once():
    times = {"publish": 1000, "create": 80, "startup": 100, "exec": 20, "teardown": 3}
    samples = [Sample(0, metric, duration_ms=ms) for metric, ms in times.items()]
    summary = summarize(Case("update"), [*samples, Sample(1, "startup", Status.FAILED, lost_ms=5)])
    assert summary.trial_ms.unit_values == (123,)


def test_failures_are_grouped_by_cause_once_a_trial():
    errors = ["HTTP 500 for envtax-1a2b3c4d", "HTTP 429 for envtax-00ff00ff", "HTTP 500 for envtax-9f8e7d6c"]
    samples = [
        Sample(trial, metric, Status.FAILED, error=error)
        for trial, error in enumerate(errors)
        for metric in ("create", "startup")
    ]
    groups = summarize(WARM, samples).failures
    assert [(each.metric, each.cause, each.trials) for each in groups] == [
        ("startup", errors[0], 2),
        ("startup", errors[1], 1),
    ]


def test_rare_causes_past_the_limit_are_still_counted():
    samples = [Sample(trial, "exec", Status.FAILED, error=f"exit status {trial}") for trial in range(30)]
    summary = summarize(WARM, samples)
    assert (len(summary.failures), summary.failed) == (20, 30)


def test_bytes_are_counted_to_the_first_output_and_for_the_whole_trial():
    fetched = {"create": 100, "startup": 20, "exec": 3}
    samples = [Sample(0, metric, duration_ms=1, bytes_fetched=count) for metric, count in fetched.items()]
    summary = summarize(
        Case("cold", "cold"), [*samples, Sample(1, "startup", Status.FAILED, bytes_fetched=0)]
    )
    assert (summary.bytes_to_first_output.median, summary.bytes_per_trial.median) == (120, 123)
    assert summary.bytes_published is None
    assert make_summary(Case("burst", "cold", 4), Fake(cold_bytes=400)).bytes_per_trial.median == 100
    assert make_summary(Case("update"), Fake(cold_bytes=400)).bytes_published.median == 800


@pytest.mark.parametrize("ms", [0, 1e-320])
def test_a_burst_that_took_no_time_has_no_throughput(ms):
    assert summarize(Case("burst", concurrency=2), samples_of([ms])).sandboxes_per_second is None


def test_a_bursts_throughput_runs_from_the_release_to_the_last_ready():
    samples = [
        Sample(0, "startup", duration_ms=100, late_ms=0, memory_bytes=10),
        Sample(1, "startup", duration_ms=200, late_ms=50, memory_bytes=30),
        Sample(2, "startup", Status.FAILED, late_ms=0),
    ]
    summary = summarize(Case("burst", concurrency=3), samples)
    assert (summary.sandboxes_per_second, summary.idle_memory_bytes, summary.late_max_ms) == (8, 20, 50)


@pytest.mark.parametrize(("backlog_ms", "rate"), [(0, 10), (100, 5)])
def test_steady_throughput_is_the_arrival_rate_unless_a_queue_grows(backlog_ms, rate):
    samples = [
        Sample(
            n,
            "startup",
            duration_ms=900 + n * backlog_ms,
            round=0,
            started_at=START + timedelta(seconds=n / 10),
        )
        for n in range(10)
    ]
    assert summarize(Case("steady", rate=10), samples).sandboxes_per_second == pytest.approx(rate)


@pytest.mark.parametrize(
    ("startup_ms", "late_ms", "limited"), [(100, 5, False), (100, 50, True), (1, 0.5, False)]
)
def test_late_starts_flag_our_own_client(startup_ms, late_ms, limited):
    summary = make_summary(Case("steady", rate=5), Fake(startup_ms, late_ms=late_ms), rounds=2)
    assert summary.client_limited is limited


def test_each_image_has_its_own_median_and_rewards():
    samples = [
        Sample(0, "startup", duration_ms=1, image="quick"),
        Sample(0, "verify", Status.FAILED, reward=0, image="quick"),
        Sample(1, "startup", duration_ms=10, image="slow"),
        Sample(2, "startup", duration_ms=30, image="slow"),
        Sample(2, "verify", duration_ms=5, reward=1),
    ]
    found = [tuple(dict(each).values()) for each in summarize(Case("episode"), samples).images]
    assert found == [
        ("slow", 2, 0, {"startup": 20, "verify": 5}, (1,)),
        ("quick", 1, 1, {"startup": 1}, (0,)),
    ]


@pytest.mark.parametrize("case", EVERY_CASE, ids=str)
def test_a_summary_survives_json_and_any_order_of_rows(case):
    samples = make_samples(case, Fake(failure_rate=0.1, noise=0.5), rounds=30, images=["x", "y"])
    summary = summarize(case, samples)
    random.Random(0).shuffle(samples)
    assert summarize(case, iter(samples)) == summary
    assert (
        Summary.model_validate(json.loads(json.dumps(summary.model_dump(mode="json"), allow_nan=False)))
        == summary
    )


def test_a_huge_series_keeps_exact_figures_in_a_small_summary():
    durations = np.random.default_rng(0).lognormal(4, 1, 50_000)
    summary = summarize(WARM, samples_of(durations))
    found = summary.metrics["startup"]
    assert [found.median_ms, found.p95_ms, found.p99_ms] == pytest.approx(
        np.percentile(durations, [50, 95, 99])
    )
    assert (found.ecdf_ms[0], found.ecdf_ms[-1]) == (durations.min(), durations.max())
    assert list(found.ecdf_shares) == [(durations <= ms).mean() for ms in found.ecdf_ms]
    assert len(summary.model_dump_json()) < 60_000


def test_quantiles_are_numpys_to_the_last_bit():
    random = np.random.default_rng(1)
    for count in range(1, 220):
        ordered = np.sort(random.lognormal(size=count))
        shares = [0.5, 0.95, 0.99, 1]
        assert [quantile(ordered, share) for share in shares] == np.quantile(ordered, shares).tolist()


@pytest.mark.parametrize("share", [0.5, 0.95, 0.99])
def test_an_intervals_ranks_are_those_of_the_binomial_distribution(share):
    for n in [*range(6, 400), 5000, 1_000_000]:
        low, high = quantile_interval(range(n), share)
        assert binom.cdf(low, n, share) <= 0.025 < binom.cdf(low + 1, n, share)
        above = -1 if high is None else n - 1 - high
        assert binom.cdf(above, n, 1 - share) <= 0.025 < binom.cdf(above + 1, n, 1 - share)


def episode(trial, steps, verify=(50, 0), **on_startup):
    """Steps and the verifier as (ms, exit status). None for a time is a failure, which ends the trial."""
    samples = [Sample(trial, "startup", duration_ms=10, round=trial, **on_startup)]
    for place, (metric, (ms, code)) in enumerate([*(("step", each) for each in steps), ("verify", verify)]):
        status = Status.FAILED if ms is None else Status.OK
        command = f"(\ntool {place}\n); status=$?; echo; echo $((6 * {trial})); exit $status"
        at = START + timedelta(minutes=trial, seconds=place)
        samples.append(Sample(trial, metric, status, ms, trial, at, command=command, exit_code=code))
        if ms is None:
            return samples
    return [*samples, Sample(trial, "teardown", duration_ms=2, round=trial)]


def test_an_episode_has_a_total_and_a_row_for_each_step():
    samples = [each for trial in range(6) for each in episode(trial, [(5 + trial, 0), (900, trial % 2)])]
    samples += episode(6, [(None, 137)])
    random.Random(0).shuffle(samples)

    summary = summarize(Case("episode"), samples)

    total = summary.metrics["total"]
    assert (total.trials, total.failed, total.unit_values) == (7, 1, (967, 968, 969, 970, 971, 972))
    assert [tuple(dict(each).values()) for each in (*summary.steps, summary.verifier)] == [
        (1, "tool 0", 7, 1, 7.5, 5, 10, (0, 137)),
        (2, "tool 1", 6, 0, 900, 900, 900, (0, 1)),
        (0, "tool 2", 6, 0, 50, 50, 50, (0,)),
    ]
    assert "total" not in make_summary(WARM).metrics


def test_a_trial_after_a_failed_warm_up_is_counted_but_not_timed():
    samples = [
        *episode(0, [(None, 1)], warm_up_error="the pull timed out"),
        *episode(1, [(9000, 0)], warm_up_error="the pull timed out again"),
        *episode(2, [(5, 0)]),
    ]
    summary = summarize(Case("episode"), samples)
    assert (summary.trials, summary.failed, summary.unwarmed_trials) == (3, 1, 2)
    assert summary.warm_up_error == "the pull timed out"
    assert (summary.metrics["startup"].units, summary.metrics["step"].unit_values) == (1, (5,))
    assert len(summary.costs.startup_ms) == 2

    alone = summarize(Case("episode"), episode(1, [(9000, 0)], warm_up_error="it broke"))
    assert (alone.trials, alone.unwarmed_trials, alone.metrics, alone.costs) == (1, 1, {}, None)


def test_steps_keep_their_numbers_in_a_trial_that_is_not_timed():
    samples = [*episode(0, [(900, 1), (None, 137)], warm_up_error="it broke"), *episode(1, [(5, 0), (7, 0)])]
    steps = summarize(Case("episode"), samples).steps
    assert [(each.command, each.trials, each.failed, each.median_ms, each.exit_codes) for each in steps] == [
        ("tool 0", 2, 0, 5, (0, 1)),
        ("tool 1", 2, 1, 7, (0, 137)),
    ]


@pytest.mark.parametrize(
    ("shares", "mean", "busy"),
    [([None], None, False), ([0, 0, 0, 0.5], 0.125, False), ([0.5, 0], 0.25, True)],
)
def test_a_host_is_busy_by_its_pauses_together(shares, mean, busy):
    samples = [Sample(trial, "startup", duration_ms=1, host_busy=each) for trial, each in enumerate(shares)]
    summary = summarize(WARM, samples)
    assert (summary.host_busy_share, summary.busy_host) == (mean, busy)
