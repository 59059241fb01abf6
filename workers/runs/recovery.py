"""Clears up after runs and checks whose process died."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from measurements.errors import InputError
from measurements.models import Backend, Run
from workers.probes.events import Swept
from workers.probes.jobs import Sweep
from workers.probes.probe_process import ProbeProcess
from workers.runs.backends import installation_id, spec_of
from workers.runs.recorder import end_run

logger = logging.getLogger(__name__)

# Twice the time for which a live run waits for the database.
SILENCE_MEANS_DEAD = timedelta(minutes=2)


def give_up_silent_runs() -> None:
    """Any host may do this for any other."""
    silent_since = timezone.now() - SILENCE_MEANS_DEAD
    for run in Run.objects.filter(status=Run.Status.RUNNING, heartbeat_at__lt=silent_since):
        end_run(run, Run.Status.INTERRUPTED, "its worker stopped sending heartbeats")


def recover(lock: int, sweep: bool = True) -> None:
    """Call with the host's lock, which proves that no run of this data folder is alive."""
    give_up_silent_runs()
    ours = Run.objects.filter(installation=installation_id())
    dead = list(ours.filter(status=Run.Status.RUNNING))
    for run in dead:
        end_run(run, Run.Status.INTERRUPTED, "the process that ran it died")
    if sweep or dead:
        _sweep(ours.filter(needs_sweep=True), lock)


def _reminders() -> Path:
    """Holds a file, named by its backend's ID, for each check that may have left sandboxes."""
    return settings.ENVTAX_HOME / "unswept-checks"


@contextmanager
def sweep_reminder(backend: Backend) -> Iterator[Callable[[], None]]:
    """For a check, which has no run to say so. Call what it yields once nothing of the check's is left."""
    reminder = _reminders() / str(backend.pk)
    if reminder.exists():  # an earlier check's, whose sandboxes this one may never reach
        yield lambda: None
    else:
        reminder.parent.mkdir(exist_ok=True)
        reminder.touch()
        yield reminder.unlink


def _sweep(unswept: QuerySet[Run], lock: int) -> None:
    reminders = {int(path.name): path for path in _reminders().glob("[0-9]*")}
    measured = Backend.objects.filter(participants__run__in=unswept, participants__problem="").distinct()
    backends = {*measured, *Backend.objects.filter(pk__in=reminders)}
    specs = []
    for backend in backends:
        with suppress(InputError):  # without its key, nothing of its can be reached
            specs.append(spec_of(backend))
    faults: dict[str, str] = {}
    if specs:
        with ProbeProcess(Sweep(specs), keep_open=[lock]) as probe:
            for event in probe.events(idle_seconds=60):
                if isinstance(event, Swept):
                    faults = event.faults
    for name, fault in faults.items():
        logger.warning("Leftovers of %s may remain, and will be looked for again: %s", name, fault)
    unswept.exclude(participants__name__in=list(faults)).update(needs_sweep=False)
    for pk in reminders.keys() - {backend.pk for backend in backends if backend.name in faults}:
        reminders[pk].unlink()
