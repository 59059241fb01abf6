"""When a second audit updates a job, and when it makes another."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Barrier, BrokenBarrierError

import pytest
from django.core.management import call_command
from django.db import connection

from measurements.jobs import storing
from measurements.jobs.models import Job
from measurements.jobs.storing import EXAMPLE, audit_example, audit_logs
from tests.support.logs import agent_step, trajectory, write_json, write_spans, write_trial

pytestmark = pytest.mark.django_db

FAILING = Path(__file__).with_name("failing")
WITH_COMMANDS = "rollout,phase,start,end,command"


def job_of(path, name=""):
    return audit_logs([path], name).job


def published(path):
    (job := job_of(path)).set_published(True)
    return job


def stored(job):
    return Job.objects.values().get(pk=job.pk), sorted(job.rollouts.values_list("record", flat=True))


def write_run(folder, run):
    for name in ("a", "b"):
        config = {"environment": {"type": "docker"}, "job_id": run}
        write_trial(folder, f"{run}-{name}", config=config)
    return folder


def test_two_runs_that_share_an_empty_trajectory_are_two_jobs():
    monday = published(FAILING / "identity/merge/monday/output")
    before = stored(monday)
    tuesday = job_of(FAILING / "identity/merge/tuesday/output", "Tuesday")
    assert (tuesday.pk != monday.pk, tuesday.is_published, tuesday.audit.rollouts) == (True, False, 2)
    assert stored(monday) == before


def test_a_run_in_which_nothing_started_is_continued_by_no_other(tmp_path):
    shutil.copytree(FAILING / "identity/merge/monday/output", tmp_path / "output")
    (tmp_path / "output/a.traj.json").unlink()
    monday = published(tmp_path / "output")
    assert job_of(FAILING / "identity/merge/tuesday/output").pk != monday.pk
    assert job_of(tmp_path / "output").pk == monday.pk != job_of(tmp_path / "output", "Wednesday").pk


def test_trials_that_share_only_their_names_are_two_jobs(tmp_path):
    ids = set()
    for at in (0, 86_400):
        write_trial(tmp_path, "a", at)
        ids.add(job_of(tmp_path).pk)
    assert len(ids) == 2


def test_trajectories_with_no_times_and_other_commands_are_two_jobs(tmp_path):
    ids = []
    for commands in (["ls"], ["ls", "make"], ["pwd", "make"]):
        write_json(tmp_path / "log.json", trajectory([agent_step(command=each) for each in commands]))
        ids.append(job_of(tmp_path).pk)
    assert ids[0] == ids[1] != ids[2]


def test_two_trainers_logs_that_share_one_step_are_two_jobs(tmp_path):
    first, second, third, *_ = (FAILING / "verl/round-trip.jsonl").read_text().splitlines(keepends=True)
    other = json.loads(second)
    other["data"]["timing_s/step"] += 1
    path, ids = tmp_path / "log.jsonl", []
    for lines in ((first, second), (first, second, third), (first, json.dumps(other))):
        path.write_text("".join(lines))
        ids.append(job_of(path).pk)
    assert ids[0] == ids[1] != ids[2]


def test_a_row_that_overlaps_an_earlier_one_continues_the_job(tmp_path):
    path = Path(shutil.copy(FAILING / "growing/grow.csv", tmp_path))
    first = published(path)
    with path.open("a") as file:
        file.write("r1,exec,5,9,pytest\n")
    again = job_of(path)
    assert (again.pk, again.is_published, again.audit.seconds) == (first.pk, True, {"model": 5, "exec": 4})


@pytest.mark.parametrize(
    ("later", "is_same"),
    [
        (["a,startup,0,1,", "a,exec,1,5,ls", "a,model,3,8,", "b,exec,2,4,ls"], True),
        (["b,exec,2,4,ls", "a,exec,1,5,ls", "a,startup,0,1,", "c,exec,2,4,ls"], True),
        (["a,startup,0,1,", "a,exec,1,3,ls", "a,model,3,8,", "b,exec,2,4,ls"], False),
        (["a,startup,0,1,", "a,exec,1,5,pwd", "b,exec,2,4,ls"], False),
        (["a,startup,0,1,", "a,exec,1,5,ls", "c,exec,2,4,ls"], False),
    ],
)
def test_a_csv_continues_a_job_only_if_it_has_all_of_its_rows(tmp_path, later, is_same):
    rows, path = ["a,startup,0,1,", "a,exec,1,5,ls", "b,exec,2,4,ls"], tmp_path / "spans.csv"
    first = job_of(write_spans(path, *rows, header=WITH_COMMANDS))
    assert (job_of(write_spans(path, *later, header=WITH_COMMANDS)).pk == first.pk) is is_same


def test_a_published_job_stays_so_as_its_run_grows_but_not_when_another_run_joins(tmp_path, capsys):
    job = published(write_run(tmp_path / "jobs", "monday"))
    write_trial(tmp_path / "jobs", "monday-c", config={"environment": {"type": "docker"}, "job_id": "monday"})
    assert job_of(tmp_path / "jobs").is_published
    call_command("audit", str(write_run(tmp_path / "jobs", "tuesday")))
    assert list(Job.objects.values_list("pk", "is_published")) == [(job.pk, False)]
    assert "private until you publish it again" in " ".join(capsys.readouterr().err.split())


def test_a_rollout_that_names_no_run_is_not_published_with_the_others(tmp_path):
    job = published(write_spans(tmp_path / "spans.csv", "a,startup,0,3"))
    before, grown = stored(job), write_spans(tmp_path / "spans.csv", "a,startup,0,3", "secret,startup,0,5")
    named = job_of(grown, "Another project")
    assert (named.is_published, stored(job)) == (False, before)
    named.delete()
    assert (job_of(grown).pk, Job.objects.published().count()) == (job.pk, 0)


def test_rows_added_to_a_copy_of_the_example_are_not_published(tmp_path):
    example, copy = audit_example().job, Path(shutil.copy(EXAMPLE, tmp_path))
    *_, last = lines = copy.read_text().splitlines()
    copy.write_text("\n".join([*lines, f"mine{last}", ""]))
    mine = job_of(copy)
    assert (mine.pk != example.pk, mine.is_published, audit_example().job.pk) == (True, False, example.pk)


@pytest.mark.django_db(transaction=True)
def test_two_first_audits_at_once_make_one_job(tmp_path, monkeypatch):
    path, real, together = write_spans(tmp_path / "log.csv", "a,exec,0,1"), storing._earlier_job, Barrier(2)

    def look_and_linger(*arguments):
        """Unless the first to look keeps the other out, both find no job."""
        found = real(*arguments)
        with suppress(BrokenBarrierError):
            together.wait(timeout=1)
        return found

    def audit(_):
        try:
            return job_of(path).pk
        finally:
            connection.close()

    monkeypatch.setattr(storing, "_earlier_job", look_and_linger)
    with ThreadPoolExecutor(2) as pool:
        assert len(set(pool.map(audit, range(2)))) == Job.objects.count() == 1


def test_a_log_without_its_train_rows_takes_none_from_a_job(tmp_path):
    header, rows = "rollout,phase,start,end,iteration", ["a,exec,0,4,1", ",train,4,10,1"]
    job = audit_logs([write_spans(tmp_path / "log.csv", *rows, header=header)]).job
    other = audit_logs([write_spans(tmp_path / "other.csv", rows[0], header=header)]).job
    again = audit_logs([write_spans(tmp_path / "log.csv", rows[0], "b,exec,0,2,1", header=header)]).job
    assert other.pk != job.pk == again.pk
    assert (other.audit.clock.step_seconds, again.audit.clock.step_seconds) == (4, 10)
