"""An audit that is stopped, and a job that is deleted, leave no command and no log behind."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from measurements.jobs.models import Replay
from measurements.jobs.storing import audit_logs
from measurements.models import Run
from tests.support.logs import write_spans, write_trial
from tests.support.servers import wait_until

# It kills its process group once it has read every rollout, while the archive is still unpacked.
KILLED_AUDIT = """
import os, signal, sys, django
django.setup()
from measurements.jobs import archives, uploads
from measurements.jobs.logs import Logs
from measurements.jobs.rollout import Rollout, Span, key_of
real = Logs.rollouts
def dying(self):
    rollouts = real(self)
    yield next(rollouts)
    for number in range(2000):
        yield Rollout(format="Harbor", key=key_of(number), name="a", spans=[Span("exec", 1, "planted")])
    print(len(os.listdir(os.environ["TMPDIR"])), flush=True)
    os.killpg(0, signal.SIGKILL)
Logs.rollouts = dying
uploads.audit_upload("logs.zip", open(sys.argv[1], "rb"))
"""


def test_a_killed_audit_leaves_no_row_and_no_file(installation, tmp_path):
    write_trial(tmp_path / "job", "a")
    archive, temporary = shutil.make_archive(tmp_path / "job", "zip", tmp_path / "job"), tmp_path / "tmp"
    temporary.mkdir()
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_AUDIT, archive],
        env=installation.environment | {"TMPDIR": str(temporary)},
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    assert (killed.returncode, killed.stdout) == (-signal.SIGKILL, b"2\n")  # the upload, and its contents
    with closing(sqlite3.connect(installation.home / "envtax.sqlite3")) as database:
        assert "planted" not in "".join(database.iterdump())
    wait_until(lambda: not list(temporary.iterdir()), "the logs to be removed", seconds=20)


def test_no_file_of_the_database_keeps_a_deleted_jobs_commands(installation, tmp_path):
    log = write_spans(tmp_path / "log.csv", "a,exec,0,1,planted", header="rollout,phase,start,end,command")
    with closing(sqlite3.connect(installation.home / "envtax.sqlite3")) as server:
        server.execute("SELECT * FROM jobs_job").fetchall()  # as a running server, it keeps the journal open
        installation.run("job", "delete", installation.json("audit", log)["job"])
        assert not [each for each in installation.home.glob("*.sqlite3*") if b"planted" in each.read_bytes()]


@pytest.mark.django_db
@pytest.mark.parametrize("in_browser", [False, True])
def test_deleting_a_job_cancels_its_replays(tmp_path, command, admin_client, in_browser):
    job, other = (audit_logs([write_spans(tmp_path / name, f"{name},exec,0,1")]).job for name in "ab")
    states = [(job, "queued"), (job, "running"), (job, "finished"), (other, "queued")]
    runs = [
        Replay.objects.create(job=of, run=Run.objects.create(status=at), plan={}).run for of, at in states
    ]
    if in_browser:
        admin_client.post(f"/jobs/{job.pk}/delete/")
    else:
        command("job", "delete", job.pk)
    assert [Run.objects.values_list("status", "cancel_requested").get(pk=run.pk) for run in runs] == [
        *(("cancelled", False), ("running", True), ("finished", False), ("queued", False))
    ]
