"""More load can slow a job down, which a saving must allow for."""

import pytest

from measurements.jobs.schedule.change import Change
from measurements.jobs.schedule.growth import Slowdown
from measurements.jobs.schedule.prediction import Measured, Prediction
from measurements.jobs.schedule.schedule import JobLimits
from tests.support.schedules import model_job, predicted, random_job

SLOWED = dict.fromkeys(("startup", "exec", "verify", "teardown"), 1.5)


@pytest.mark.parametrize("kind", ["synchronous", "asynchronous", "stale"])
def test_times_that_do_not_depend_on_load_are_not_slowed(logged, kind):
    assert [logged(*random_job(kind, seed)).growth for seed in range(3)] == [{}] * 3


@pytest.mark.parametrize("seed", range(3))
def test_starts_that_share_cores_gain_little_from_more_slots(logged, seed):
    model = model_job(seed, groups=16, slots=16, cores=4, startup=8, model=15, hanging=0, lag=0.001)
    job = logged(model)
    more = predicted(job, slots=64)
    assert (job.limits, more.slowed_as_logged, more.is_upper_bound) == (
        JobLimits(slots=16),
        ["startup"],
        True,
    )
    job.growth = {}
    assert model.saving(slots=64) <= more.saved < predicted(job, slots=64).saved - 0.03


def test_only_a_replay_at_the_new_load_settles_a_saving(logged):
    model = model_job(slots=8, hanging=0)
    job = logged(model)

    def after(*replayed):
        return Prediction(
            job, Change(slots=32), Measured(slowdowns=[Slowdown(n, n, SLOWED) for n in replayed])
        )

    unsettled, short, settled = after(), after(16), after(16, 32)
    assert (unsettled.limits_to_replay, short.limits_to_replay) == (JobLimits(slots=32),) * 2
    assert (short.is_upper_bound, settled.is_upper_bound, settled.limits_to_replay) == (True, False, None)
    slower = [
        [
            [each.with_seconds(lambda span: span.seconds * SLOWED.get(span.phase, 1)) for each in group]
            for group in step
        ]
        for step in model.steps
    ]
    real = 1 - type(model)(slower, model.setup).changed(slots=32).loop.seconds / model.loop.seconds
    assert settled.saved == pytest.approx(real, abs=0.01)
    assert settled.saved < unsettled.saved


def test_a_change_that_raises_no_load_asks_for_no_replay(logged):
    job = logged(model_job(groups=16, slots=32, starts=2))
    for change in ({"oversample": 0.25}, {"slots": 16}, {"timeout": 20}):
        assert predicted(job, **change).limits_to_replay is None
