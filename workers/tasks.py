"""Celery tasks. A message is only a nudge: the database is the truth about a run."""

import logging
from contextlib import suppress
from threading import Event as Flag
from threading import Thread
from typing import Any

from celery import signals
from django.conf import settings
from django.db import DatabaseError
from kombu.exceptions import OperationalError as BrokerError

from measurements.models import Run, Worker
from workers.celery import app
from workers.host.own_settings import withhold_settings
from workers.runs.caretaker import Caretaker, sign_off
from workers.runs.execution import execute
from workers.runs.host_lock import HostBusy, host_lock
from workers.runs.hosts.following import follow
from workers.runs.hosts.request import runs_to_join
from workers.runs.routing import hosts_for, queue_of, runs_waiting_for
from workers.runs.schedules import queue_due_runs
from workers.submissions.checks import check_next, waiting_for_check

logger = logging.getLogger(__name__)

shutting_down = Flag()


def enqueue(run: Run) -> None:
    """Tell the hosts that could take a queued run. The first that is free claims it.

    If the messages are lost, or no worker is alive, a worker finds the run by itself once it is idle.
    """
    for host in hosts_for(run, list(Worker.objects.alive())):
        _nudge(host, run)


def _nudge(host: str, run: Run) -> None:
    try:
        measure.apply_async((str(run.pk),), queue=queue_of(host), retry=False)
    except (BrokerError, OSError) as error:
        logger.warning("Run %s stays queued until the broker is back: %s", run, error)


@app.task(name="envtax.measure")
def measure(run_id: str) -> None:
    with suppress(HostBusy):
        with host_lock() as lock:
            run = Run.objects.filter(pk=run_id, status=Run.Status.QUEUED).first()
            if run and not shutting_down.is_set():
                execute(run, lock, shutting_down)
            for run in [] if shutting_down.is_set() else runs_to_join(settings.ENVTAX_HOST):
                follow(run, lock, shutting_down)
        _look_for_work()


@app.task(name="envtax.queue_scheduled_runs")
def queue_scheduled_runs() -> None:
    for run in queue_due_runs():
        enqueue(run)


@app.task(name="envtax.check_submission")
def check_submission() -> None:
    if run := check_next(shutting_down):
        enqueue(run)


def _look_for_work() -> None:
    if shutting_down.is_set():
        return
    if waiting_for_check().exists():
        with suppress(BrokerError, OSError):
            check_submission.apply_async(queue=queue_of(settings.ENVTAX_HOST), retry=False)
    if waiting := runs_to_join(settings.ENVTAX_HOST) or runs_waiting_for(settings.ENVTAX_HOST):
        _nudge(settings.ENVTAX_HOST, waiting[0])


@signals.worker_init.connect
def _withhold_settings(**_: Any) -> None:
    withhold_settings()  # `celery -A dashboard worker` does not pass through our own command line


@signals.celeryd_after_setup.connect
def _listen_to_own_queue(instance: Any, **_: Any) -> None:
    # With none selected, Celery 5.5 would reconnect to every queue that it has sent to: other hosts' too.
    queues = instance.app.amqp.queues
    queues.select([*queues.consume_from, queue_of(settings.ENVTAX_HOST)])


@signals.worker_ready.connect
def _start_caretaker(**_: Any) -> None:
    Thread(target=Caretaker(_look_for_work).serve, args=(shutting_down,), daemon=True).start()


@signals.worker_shutting_down.connect
def _stop_running_run(**_: Any) -> None:
    shutting_down.set()


@signals.worker_shutdown.connect
def _sign_off(**_: Any) -> None:
    with suppress(DatabaseError):
        sign_off()
