"""A simulated timeline shows what the independent model's rollouts really did."""

import numpy as np
import pytest

from measurements.jobs.schedule.timeline import MOST_BARS, SLOT_WAIT, START_WAIT, timelines
from tests.support.schedules import model_job, predicted, recorded
from tests.support.training.log import Log


def logged(tmp_path, **values):
    model = model_job(**values)
    return model, recorded(Log(train_rows=True).write(model.loop, tmp_path / "log.csv"))


def ends_in(model, step):
    attempts = [each for each in model.loop.attempts if each.launched_for == step]
    began = min(each.queued for each in attempts)
    return sorted(each.ended - began for each in attempts), began


@pytest.mark.parametrize("change", [{"slots": 32}, {"starts": 8}, {"pool": 8}, {"free": ("startup",)}])
def test_a_step_is_drawn_as_it_ran_before_and_after(tmp_path, change):
    model, job = logged(tmp_path, slots=16, starts=2)
    drawn = timelines([job.baseline, predicted(job, **change).simulated], 2)
    for timeline, ran in zip(drawn, (model, model.changed(**change)), strict=True):
        ends, began = ends_in(ran, 2)
        training = np.subtract(ran.loop.trainings[2], began)
        assert sorted(timeline.edges[:, -1]) == pytest.approx(ends, abs=0.01)
        assert [*timeline.training[-1], timeline.seconds] == pytest.approx([*training, training[1]], abs=0.01)
        waits = [each.began - each.queued for each in ran.loop.attempts if each.launched_for == 2]
        assert timeline.mean_seconds[SLOT_WAIT] == pytest.approx(np.mean(waits), abs=0.01)
    assert drawn[0].mean_seconds[START_WAIT] > drawn[0].mean_seconds["startup"] > 0


def test_a_large_step_is_thinned_and_keeps_the_rollout_that_it_waited_for(tmp_path):
    model, job = logged(tmp_path, steps=3, groups=40, turns=1)
    before, after = timelines([job.baseline, predicted(job, oversample=0.25).simulated], 1)
    assert (len(before.edges), before.rollouts, before.dropped) == (MOST_BARS, 160, 0)
    assert before.edges.max() == pytest.approx(ends_in(model, 1)[0][-1], abs=0.01)
    assert (after.rollouts, after.dropped) == (200, 40)
    assert after.is_dropped.any()
    assert after.edges.max() == pytest.approx(after.training[-1][0])


@pytest.mark.parametrize("kind", ["asynchronous", "evaluation"])
def test_without_a_barrier_the_same_stretch_of_rollouts_gets_shorter(tmp_path, kind):
    _, job = logged(tmp_path, kind=kind, slots=4, hanging=0)
    before, after = timelines([job.baseline, predicted(job, slots=8).simulated], 3)
    assert not before.is_one_step
    assert MOST_BARS <= before.rollouts == after.rollouts < 6 * 32
    assert after.seconds / before.seconds == pytest.approx(0.55, abs=0.1)
    assert bool(before.training) == (kind == "asynchronous")
