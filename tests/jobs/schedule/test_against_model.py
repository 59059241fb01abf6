"""The simulation's answers, beside those of really making each change in the SimPy model."""

from dataclasses import replace

import pytest

from tests.support.schedules import KINDS, changes_for, model_job, predicted, random_job
from tests.support.training.log import Log

POINT = 0.01


def assert_agree(job, model, changes):
    assert (job.limits.slots, job.limits.starts) == (model.setup.slots, model.setup.starts)
    assert (job.step_seconds or job.seconds.sum()) == pytest.approx(model.loop.seconds, rel=0.001)
    assert job.fit_error < POINT
    assert job.tax.tax == pytest.approx(model.tax, abs=POINT)
    for change in changes:
        within = 3 * POINT if "oversample" in change else POINT
        assert predicted(job, **change).saved == pytest.approx(model.saving(**change), abs=within), change


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_random_jobs(logged, kind, seed):
    model, log = random_job(kind, seed)
    if model.setup.lag < 0.001:  # where requests tie, only the rows can say in which order they came
        log = replace(log, order="launch")
    job = logged(model, log)
    assert_agree(job, model, changes_for(model)[seed::3])
    for phase in ("startup", "exec", "verify", "teardown"):
        assert predicted(job, free=[phase]).saved >= -1e-9


def test_a_large_job_behind_both_limits(logged):
    model = model_job(steps=3, groups=32, group_size=8, turns=2, model=150, slots=128, starts=4, train=200)
    assert_agree(logged(model), model, [{"slots": 256, "starts": 32}, {"backend": {"startup": -7}}])


@pytest.mark.parametrize("steps", [2, 50])
@pytest.mark.parametrize("kind", ["synchronous", "asynchronous"])
def test_few_steps_and_many(logged, kind, steps):
    model = model_job(steps=steps, groups=6, group_size=2, turns=2, slots=6, kind=kind, train=10)
    assert_agree(logged(model, Log(train_rows=True)), model, [{"slots": 12}, {"timeout": 4}])


def test_a_job_that_it_cannot_explain_has_its_steps_named(logged):
    job = logged(model_job(stalls=(1, 4)))
    assert job.fit_error > 0.1
    assert not job.fits
    assert sorted(job.unexplained_steps) == ["1", "4"]


@pytest.mark.parametrize("in_order", [False, True])
def test_launches_show_a_slow_trainer_that_is_not_logged(logged, in_order):
    model = model_job(
        steps=8, turns=2, slots=24, kind="asynchronous", staleness=1, train=200, in_order=in_order
    )
    job = logged(model)
    assert not job.may_wait_for_trainer
    assert_agree(job, model, [{"slots": 64}, {"slots": 4}])


def test_a_limit_on_staleness_that_never_held_leaves_an_upper_bound(logged):
    model = model_job(turns=2, hanging=0, slots=8, kind="asynchronous", staleness=1, train=60)
    prediction = predicted(logged(model, Log(train_rows=True)), slots=64)
    assert prediction.is_upper_bound
    assert prediction.saved > model.saving(slots=64)
