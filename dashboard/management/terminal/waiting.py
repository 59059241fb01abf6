"""Following a run that workers measure."""

import time

from dashboard.management.terminal.interruption import stop_on_signal
from dashboard.management.terminal.progress import progress_display
from measurements.models import Run
from workers.probes.events import Activity
from workers.runs.recorder import patiently
from workers.runs.recovery import give_up_silent_runs
from workers.runs.requests import RunRequest, cancel, create_run
from workers.tasks import enqueue

POLL_SECONDS = 0.5


def measure_on_workers(request: RunRequest) -> Run:
    """Ctrl-C cancels it."""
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
