"""Measuring a run for a command that waits for it. Ctrl-C cancels it."""

import time
from contextlib import ExitStack
from functools import partial

from django.conf import settings
from django.db import transaction

from dashboard.management.terminal.interruption import stop_on_signal, when_free
from dashboard.management.terminal.progress import progress_display
from measurements.errors import InputError
from measurements.models import Run
from workers.images.library import Library
from workers.probes.events import Activity
from workers.runs.backends import find_backend, open_driver
from workers.runs.execution import execute
from workers.runs.host_lock import host_lock
from workers.runs.recorder import patiently
from workers.runs.recovery import give_up_silent_runs
from workers.runs.requests import RunRequest, cancel, create_run
from workers.tasks import enqueue

POLL_SECONDS = 0.5


def refuse_bad_request(request: RunRequest, measured_here: bool) -> None:
    """Before any wait for the host."""
    with transaction.atomic():
        create_run(request)
        transaction.set_rollback(True)
    if measured_here and any(open_driver(find_backend(name)).uses_store for name in request.backends):
        wanted = [request.image] if request.image else request.load_suite().images.names
        known = set(Library(settings.IMAGE_LIBRARY).names())
        if missing := [name for name in wanted if name not in known]:
            raise InputError(f"no image is called {missing[0]!r}; add it with envtax image add")


def measure(request: RunRequest) -> Run:
    return _on_workers(request) if request.hosts else _here(request)


def _on_workers(request: RunRequest) -> Run:
    with stop_on_signal() as stop, progress_display() as watch:
        run, shown = create_run(request), ""
        enqueue(run)
        while run.is_active:
            is_queued = run.status == Run.Status.QUEUED
            activity = f"waiting for {', '.join(request.hosts)} to be free" if is_queued else run.activity
            if activity not in ("", shown):
                watch(Activity(shown := activity))
            time.sleep(POLL_SECONDS)
            if stop.is_set():
                cancel(run)
            patiently(give_up_silent_runs)
            patiently(run.refresh_from_db)
    return run


def _here(request: RunRequest) -> Run:
    with stop_on_signal() as stop, ExitStack() as stack:
        # The run is made under the lock, so that a worker on this host cannot take it from us.
        lock = when_free(lambda: stack.enter_context(host_lock()), stop)
        run = create_run(request, host=settings.ENVTAX_HOST)
        try:
            with progress_display() as watch:
                when_free(partial(execute, run, lock, stop, watch), stop)
        finally:
            cancel(run)  # in case it never left the queue
    if run.started_at is None:
        raise KeyboardInterrupt
    return run
