from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection
from django.utils import timezone

from measurements.models import Run
from measurements.models.schedule import Schedule
from workers.runs import schedules
from workers.runs.backends import install_built_in_backends
from workers.runs.schedules import queue_due_runs

HOUR = timedelta(hours=1)


@pytest.fixture(autouse=True)
def _backends(db):
    install_built_in_backends()


def add_schedule(name="hourly", **fields):
    return Schedule.objects.create(name=name, **{"request": {"backends": ["process"], "trials": 7}} | fields)


def test_a_due_schedule_queues_one_run_as_asked():
    add_schedule(host="node-1")
    [run] = queue_due_runs()
    assert (run.status, run.host, run.request["trials"]) == ("queued", "node-1", 7)
    assert queue_due_runs() == []


def test_one_that_is_off_or_not_yet_due_queues_nothing():
    add_schedule("off", enabled=False)
    add_schedule("later", next_at=timezone.now() + HOUR)
    assert queue_due_runs() == []


def test_missed_turns_are_not_made_up_and_the_rhythm_is_kept():
    first = timezone.now() - 50.5 * HOUR
    add_schedule(next_at=first)
    assert len(queue_due_runs()) == 1
    assert Schedule.objects.get().next_at == first + 51 * HOUR


@pytest.mark.parametrize("status", Run.ACTIVE)
def test_runs_do_not_pile_up(status):
    add_schedule()
    queue_due_runs()
    Run.objects.update(status=status)
    Schedule.objects.update(next_at=timezone.now())
    assert queue_due_runs() == []
    assert f"still {status}" in Schedule.objects.get().problem

    Run.objects.update(status="finished")
    Schedule.objects.update(next_at=timezone.now())
    assert len(queue_due_runs()) == 1
    assert Schedule.objects.get().problem == ""


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"backends": ["removed"]}, "removed"),
        ({"backends": ["process"], "suite": "retired"}, "retired"),
        ({"backends": ["process"], "link": "fast"}, "fast"),
        ({}, "backends"),
    ],
)
def test_a_bad_schedule_says_why_and_stops_no_other(asked, cause):
    bad = add_schedule("bad", request=asked)
    add_schedule()
    assert len(queue_due_runs()) == Run.objects.count() == 1
    bad.refresh_from_db()
    assert cause in bad.problem
    assert bad.next_at > timezone.now()


def test_a_backend_that_was_removed_is_left_out_and_the_others_are_measured():
    add_schedule(request={"backends": ["process", "removed", "eager"]})
    [run] = queue_due_runs()
    assert run.request["backends"] == ["process", "eager"]
    assert Schedule.objects.get().problem == "'removed' was left out, because it no longer exists"


@pytest.mark.django_db(transaction=True)
def test_beats_that_all_saw_it_due_queue_one_run(monkeypatch):
    add_schedule()
    all_have_read, take_turn = Barrier(3, timeout=60), schedules._take_turn

    def take_turn_together(*args):
        all_have_read.wait()
        try:
            return take_turn(*args)
        finally:
            connection.close()

    monkeypatch.setattr(schedules, "_take_turn", take_turn_together)
    with ThreadPoolExecutor(3) as pool:
        queued = [beat.result() for beat in [pool.submit(queue_due_runs) for _ in range(3)]]
    assert sorted(map(len, queued)) == [0, 0, 1]
    assert Run.objects.count() == 1
