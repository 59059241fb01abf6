"""What an audit says of jobs that the SimPy model ran."""

import pytest

from measurements.jobs.storing import audit_logs
from tests.support.schedules import model_job
from tests.support.training.log import Log

pytestmark = pytest.mark.django_db


def test_a_job_that_waits_only_for_its_trainer_costs_nothing(tmp_path, command):
    model = model_job(turns=2, slots=32, kind="asynchronous", train=400.1, lag=0.001)
    log = Log(train_rows=True).write(model.loop, tmp_path / "job.csv")
    audited = command("audit", log, "--gpus", 64, "--price", 2, "--json")
    assert (audited["tax"], audited["cost_a_day"]) == (0, 0)
    assert any("Training is the limit" in note for note in audited["notes"])


def test_no_task_is_blamed_for_the_start_queue_of_a_step_that_is_under_way(tmp_path):
    model = model_job(steps=3, turns=1, hanging=0, start_shape="constant", starts=1, lag=0.001)
    cut = model.loop.trainings[-2][1] + 200
    audit = audit_logs([Log(cut=cut).write(model.loop, tmp_path / "job.csv")]).job.audit
    assert (audit.clock.steps_under_way, audit.clock.limits.starts) == (1, 1)
    assert 8 < audit.tasks[0].mean_seconds < 30
