from threading import Event

import pytest

from measurements.models import Backend, Series
from tests.support.probing import folder_commands
from workers.probes.load.hanging import STOPPED
from workers.runs.backends import save_backend
from workers.runs.execution import execute
from workers.runs.host_lock import host_lock
from workers.runs.requests import RunRequest, create_run

pytestmark = pytest.mark.django_db

SUITE = """
version = 1
warm_up = 0
scenarios.warm = {deadline_seconds = 0.5}
scenarios.burst = {deadline_seconds = 0.5, warm = [2, 3], cold = []}
"""


def test_a_stopped_backends_run_counts_the_rounds_that_it_had_and_keeps_every_case(tmp_path):
    save_backend(Backend(name="hung", driver="command"), folder_commands(tmp_path / "s", start="sleep 600"))
    (suite := tmp_path / "brief.toml").write_text(SUITE)
    run = create_run(RunRequest(backends=["hung"], suite=str(suite)), "")
    with host_lock() as lock:
        execute(run, lock, Event(), lambda event: None)
    run.refresh_from_db()
    assert (run.status, run.rounds_done, run.rounds_planned) == ("finished", 4, 4)
    assert {each.case.concurrency: each.samples.count() for each in Series.objects.all()} == {
        1: 6,
        2: 4,
        3: 0,
    }
    assert set(run.participants.get().facts.refusals.values()) == {STOPPED}
