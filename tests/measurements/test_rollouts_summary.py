"""The figures of made-up rollouts, against arithmetic."""

import random
from dataclasses import replace
from datetime import timedelta

import pytest

from measurements.samples import Case, Sample, Status
from measurements.statistics.summary import Summary, summarize
from measurements.statistics.windows import thinning
from measurements.tax.estimate import environment_tax
from measurements.tax.profile import Profile
from tests.support.factories import START
from tests.support.rollouts import ROLLOUTS, rollout, window

# A rollout spends 100 + 3 * 10 + 50 ms in the environment, and waits for 3 s.
TAX, LIFE_SECONDS = 180 / 3180, 3.18


@pytest.mark.parametrize(("windows", "units"), [(1, 10), (6, 6)])
def test_asynchronous_rollouts(windows, units):
    summary = summarize(ROLLOUTS, [each for round in range(windows) for each in window(120, round=round)])
    found = summary.rollouts
    assert (found.observed.tax, found.observed.low, found.observed.high) == pytest.approx((TAX,) * 3)
    assert found.observed.units == summary.metrics["step"].units == units
    assert found.per_minute == pytest.approx(4 * 60 / LIFE_SECONDS, rel=0.01)
    assert found.mean_in_flight == pytest.approx(4, rel=0.002)
    assert not found.window_is_short
    assert environment_tax(summary, None, Profile(turns=3, model_seconds=1)).tax == pytest.approx(TAX)
    assert Summary.model_validate_json(summary.model_dump_json()) == summary


@pytest.mark.parametrize(("seconds", "is_short"), [(5, True), (6.5, False)])
def test_a_window_under_two_lives_is_flagged(seconds, is_short):
    assert summarize(ROLLOUTS, window(seconds)).rollouts.window_is_short is is_short


def test_a_failed_rollouts_whole_life_is_the_environments():
    samples = [
        *rollout(1, 0),
        *rollout(2, 1, error="lost: gone"),
        *rollout(3, 2, turns=1, error="reset: empty"),
    ]
    found = summarize(ROLLOUTS, samples).rollouts
    assert found.observed.tax == pytest.approx(1 - 3000 / (3180 + 3130 + 1110))
    assert found.observed.without_failures == pytest.approx(TAX)
    assert (found.lost.count, found.lost.median_ms, found.reset.count, found.reset.oldest_ms) == (
        1,
        3130,
        1,
        1110,
    )


def test_a_synchronous_batch_waits_for_its_slowest():
    whole = [*rollout(1, 0, batch=0, wait=2000), *rollout(2, 0, batch=0, startup=4000)]
    cut_short = [*rollout(3, 8, batch=1, startup=9000), *rollout(4, 8, batch=1)[:2]]
    found = summarize(Case("rollouts", "warm", 2, synchronous=True), whole + cut_short).rollouts
    assert found.observed.tax == pytest.approx(1 - 6000 / 7080)


def test_rollouts_in_flight_at_the_end_are_neither_failures_nor_cheap():
    summary = summarize(ROLLOUTS, [*rollout(1, 0), *rollout(2, 1)[:2]])
    assert (summary.trials, summary.failed, summary.unfinished) == (2, 0, 1)
    assert (summary.costs.teardown_ms, summary.costs.unknown_phases) == ((50,), ())
    assert summary.rollouts.observed.tax == pytest.approx(TAX)


@pytest.mark.parametrize(("growth", "flagged"), [(0, False), (2, True)])
def test_starts_that_grow_slower_drift(growth, flagged):
    chance = random.Random(1)
    samples = window(
        120, shaped=lambda trial, at: {"startup": (100 + growth * at) * chance.uniform(0.9, 1.1)}
    )
    assert summarize(ROLLOUTS, samples).metrics["startup"].drift.flagged is flagged


@pytest.mark.parametrize(
    ("late_ms", "wait", "is_limited"), [(40, 100, False), (60, 100, True), (60, 1000, False)]
)
def test_lateness_limits_the_client_past_50_ms_and_a_tenth_of_a_wait(late_ms, wait, is_limited):
    samples = [replace(each, late_ms=late_ms) for each in window(10, wait=wait)]
    assert summarize(ROLLOUTS, samples).client_limited is is_limited


def test_a_long_series_keeps_exact_counts_and_tax_in_any_order(monkeypatch):
    def shaped(trial, at):
        return {"error": "lost: gone"} if trial % 50 == 7 else {"step": 5 + trial * 7 % 11}

    samples = window(1000, concurrency=8, shaped=shaped)
    whole = summarize(ROLLOUTS, samples)
    monkeypatch.setattr(thinning, "MOST_SAMPLES", 2000)
    thinned = summarize(ROLLOUTS, samples)
    assert thinned.timed_share == pytest.approx(2000 / len(samples), rel=0.2)
    for figure in ("trials", "failed", "samples", "failures", "rollouts"):
        assert getattr(thinned, figure) == getattr(whole, figure)
    for metric in ("startup", "step", "teardown"):
        ours, exact = thinned.metrics[metric], whole.metrics[metric]
        assert (ours.samples, ours.failed, ours.trials) == (exact.samples, exact.failed, exact.trials)
        assert ours.median == pytest.approx(exact.median, rel=0.1)
    assert sum(point.failed for point in thinned.timeline) == whole.failed > 0
    assert summarize(ROLLOUTS, random.Random(1).sample(samples, len(samples))) == thinned


def refused(trial, at):
    began = START + timedelta(seconds=at)
    return [
        Sample(trial, "startup", Status.FAILED, round=0, started_at=began, lost_ms=1, error="no", age_ms=1)
    ]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("fault", ["count", "rate", None])
def test_refused_starts_are_put_down_to_a_full_backend_a_rate_or_neither(fault, seed):
    chance, at, samples, starts, ends = random.Random(seed), 0.0, [], [], []
    for trial in range(400):
        at += chance.expovariate(10)
        is_refused = {
            "count": sum(end > at for end in ends) >= 24,
            "rate": sum(start > at - 1 for start in starts) >= 6,
            None: chance.random() < 0.3,
        }[fault]
        samples += refused(trial, at) if is_refused else rollout(trial, at, wait=chance.uniform(500, 1500))
        if not is_refused:
            starts.append(at)
            ends.append(at + samples[-1].age_ms / 1000)
    limit = summarize(ROLLOUTS, samples).start_limit
    assert (limit and (limit.kind, limit.most)) == {"count": ("count", 24), "rate": ("rate", 6), None: None}[
        fault
    ]
