"""Clears up after runs whose process died."""

import logging
from contextlib import suppress
from datetime import timedelta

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


def _sweep(unswept: QuerySet[Run], lock: int) -> None:
    backends = Backend.objects.filter(participants__run__in=unswept, participants__problem="").distinct()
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
