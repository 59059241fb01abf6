import pytest

from measurements.jobs.schedule.changes.backend import Difference
from measurements.jobs.schedule.prediction import Measured
from measurements.jobs.schedule.ranking import best_changes, ceilings
from tests.support.schedules import model_job, predicted
from tests.support.training.job import ModelJob


def test_the_best_pair_lifts_both_limits(logged):
    model = model_job(steps=4, groups=16, slots=16, starts=2, train=10, hanging=0)
    ranked = best_changes(logged(model), Measured(), [])
    assert ranked[0].change.settings.keys() == {"slots", "starts"}
    savings = [model.saving(**each.change.settings) for each in ranked]
    assert savings == sorted(savings, reverse=True)
    assert savings[0] == pytest.approx(model.saving(slots=64, starts=64), abs=0.02)
    assert savings[-1] >= 0.01


def test_limits_that_a_job_lacks_and_backends_that_save_nothing_are_left_out(logged):
    measured = Measured({"fast": Difference({"exec": -2}), "slow": Difference({"exec": 1})})
    ranked = best_changes(logged(model_job(hanging=0)), measured, ["fast", "slow"])
    settings = [each.change.settings for each in ranked]
    assert {"backend": "fast"} in settings
    assert not any(
        {"slots", "starts", "timeout"} & each.keys() or "slow" in each.values() for each in settings
    )


def test_a_suggested_timeout_cuts_only_what_hangs(logged):
    ranked = best_changes(logged(model_job(hanging=0.005, steps=12)), Measured(), [])
    [timeout] = [each.change.timeout for each in ranked if each.change.settings.keys() == {"timeout"}]
    assert 10 <= timeout < 120


def test_ceilings_are_by_phase_and_within_the_tax(logged):
    job = logged(model_job(verify=100, hanging=0))
    found = ceilings(job)
    assert found[0].change.free == "verify"
    assert all(0.01 <= each.saved <= job.tax.tax for each in found)


@pytest.mark.parametrize("kind", ["synchronous", "evaluation"])
def test_intervals_cover_what_a_long_job_saves(logged, kind):
    steps, jobs = 8, 20
    whole = model_job(steps=steps * jobs, groups=3, group_size=2, turns=1, slots=4, kind=kind, hanging=0)
    truth, covered, widths = whole.saving(free=["exec"]), 0, []
    for first in range(0, steps * jobs, steps):
        job = logged(ModelJob(whole.steps[first : first + steps], whole.setup))
        low, high = predicted(job, free=["exec"]).interval
        covered += low <= truth <= high
        widths.append(high - low)
    assert covered >= 17
    assert sum(widths) / jobs < 2 * truth
