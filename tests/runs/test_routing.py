from datetime import timedelta
from threading import Event
from types import SimpleNamespace

import pytest
from celery import Celery
from django.utils import timezone

from measurements.models import Backend, Run, Worker
from tests.support.factories import make_run
from workers import tasks
from workers.runs.backends import install_built_in_backends
from workers.runs.caretaker import Caretaker
from workers.runs.conformance import check_backend
from workers.runs.execution import execute
from workers.runs.host_lock import HostBusy, host_lock
from workers.runs.requests import RunRequest, create_run
from workers.runs.routing import queue_of, runs_waiting_for

pytestmark = pytest.mark.django_db
LONG_AGO = timezone.now() - timedelta(hours=1)


@pytest.fixture(autouse=True)
def _backends(db):
    install_built_in_backends()


def queue(*backends, host=""):
    return create_run(RunRequest(backends=list(backends)), host)


def test_a_run_waits_for_the_live_hosts_that_can_run_most_of_it():
    Worker.objects.create(host="laptop", problems={"dsec-style": "needs root", "process": ""})
    server = Worker.objects.create(host="server", problems={"dsec-style": "", "process": ""})
    plain, privileged, pinned = (
        queue("process"),
        queue("process", "dsec-style"),
        queue("process", host="laptop"),
    )
    assert runs_waiting_for("laptop") == [plain, pinned]
    assert runs_waiting_for("server") == [plain, privileged]
    Worker.objects.filter(pk=server.pk).update(seen_at=LONG_AGO)
    assert runs_waiting_for("laptop") == [plain, privileged, pinned]


def test_a_worker_that_nudged_another_host_does_not_listen_to_that_hosts_queue(settings):
    app = Celery(set_as_current=False)
    tasks._listen_to_own_queue(SimpleNamespace(app=app))
    app.amqp.router.route({"queue": queue_of("elsewhere")}, "envtax.measure")
    assert set(app.amqp.queues.consume_from) == {"celery", queue_of(settings.ENVTAX_HOST)}


def test_a_remote_backend_serves_one_run_at_a_time(settings):
    Worker.objects.create(host=settings.ENVTAX_HOST)
    Backend.objects.create(name="remote", driver="e2b")
    Run.objects.filter(pk=queue("remote", "process").pk).update(status="running", host="elsewhere")
    blocked, free = queue("remote"), queue("process")
    assert runs_waiting_for(settings.ENVTAX_HOST) == [free]
    with host_lock() as lock, pytest.raises(HostBusy, match="using remote"):
        execute(blocked, lock, Event())
    blocked.refresh_from_db()
    assert (blocked.status, blocked.host) == ("queued", "")


def test_a_worker_registers_itself_and_gives_up_only_silent_runs(settings):
    silent, live = make_run(), make_run()
    Run.objects.filter(pk=silent.pk).update(status="running", host="gone", heartbeat_at=LONG_AGO)
    Run.objects.filter(pk=live.pk).update(status="running", host="busy", heartbeat_at=timezone.now())
    looked = Event()
    Caretaker(looked.set).make_round()
    assert dict(Run.objects.values_list("host", "status")) == {"gone": "interrupted", "busy": "running"}
    problems = Worker.objects.alive().get(host=settings.ENVTAX_HOST).problems
    assert (problems["process"], bool(problems["docker"]), looked.is_set()) == ("", True, True)


def test_staff_see_each_workers_state(admin_client):
    Worker.objects.create(host="a", problems={"process": "", "docker": "<b>no engine</b>"})
    Worker.objects.create(host="b", seen_at=LONG_AGO)
    Worker.objects.create(host="c", stopped=True)
    Worker.objects.create(host="d")
    Run.objects.create(status="running", host="d", activity="warm: round 2 of 20")
    page = admin_client.get("/admin/measurements/worker/").text
    for text in (
        ">idle<",
        ">not responding<",
        ">stopped<",
        "warm: round 2 of 20",
        "docker: &lt;b&gt;no engine",
    ):
        assert text in page


@pytest.mark.parametrize(
    ("driver", "options", "waits"),
    [
        ("docker", {"host": "tcp://engine.invalid:2376"}, True),
        ("docker", {"host": "ssh://me@engine.invalid"}, True),
        ("docker", {"host": "unix:///nowhere.sock"}, False),
        ("command", {"start": "true", "exec": "sh -c {command}", "stop": "true", "remote": True}, True),
        ("command", {"start": "true", "exec": "sh -c {command}", "stop": "true"}, False),
    ],
)
def test_each_backend_says_whether_it_is_remote(settings, driver, options, waits):
    Worker.objects.create(host=settings.ENVTAX_HOST)
    backend = Backend.objects.create(name="shared", driver=driver, options=options)
    Run.objects.filter(pk=queue("shared").pk).update(status="running", host="elsewhere")
    second = queue("shared")
    assert runs_waiting_for(settings.ENVTAX_HOST) == ([] if waits else [second])
    if waits:
        with pytest.raises(HostBusy, match="using shared"):
            check_backend(backend, Event())
