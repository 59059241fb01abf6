"""Clears up after runs and checks whose process died, or whose sandboxes could not be removed."""

import shlex
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from measurements.errors import InputError
from measurements.models import Backend, Run
from workers.probes.assignments import RemoveLeftovers
from workers.probes.events import Notice
from workers.runs.backends import installation_id, spec_of, unremoved_sandboxes
from workers.runs.probing import Watcher, log_notices, perform
from workers.runs.recorder import end_run

# Twice the time for which a live run waits for the database.
SILENCE_MEANS_DEAD = timedelta(minutes=2)


def give_up_silent_runs() -> None:
    """Any host may do this for any other."""
    silent_since = timezone.now() - SILENCE_MEANS_DEAD
    for run in Run.objects.filter(status=Run.Status.RUNNING, heartbeat_at__lt=silent_since):
        end_run(run, Run.Status.INTERRUPTED, "its worker stopped sending heartbeats")


def recover(
    lock: int,
    always_sweep: bool = True,
    watch: Watcher = log_notices,
    should_stop: Callable[[], bool] = lambda: False,
    before_a_run: bool = False,
) -> None:
    """Call with the host's lock, which proves that no run of this data folder is alive."""
    give_up_silent_runs()
    dead = list(Run.objects.filter(installation=installation_id(), status=Run.Status.RUNNING))
    for run in dead:
        cause = f"host {run.host} died" if run.load_hosts.exists() else "the process that ran it died"
        end_run(run, Run.Status.INTERRUPTED, cause)
    if always_sweep or dead:
        faults = sweep(_in_doubt(), lock, watch, should_stop, before_a_run)
        for name, fault in {} if should_stop() else faults.items():
            watch(
                Notice(
                    f"Leftovers of {name} may remain: {fault}. To remove them, run {sweep_command([name])}"
                )
            )
        _clear_reminders(but_for=faults)


def sweep_command(names: Collection[str]) -> str:
    return shlex.join(["envtax", "backend", "sweep", *names])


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


def _in_doubt() -> set[Backend]:
    """Those that may have left something on this host's account."""
    reminded = [int(path.name) for path in _reminders().glob("[0-9]*")]
    measured = Backend.objects.filter(participants__run__in=_unswept_runs(), participants__problem="")
    journaled = [each for each in Backend.objects.all() if each.pk in reminded or unremoved_sandboxes(each)]
    return {*measured.distinct(), *journaled}


def _unswept_runs() -> QuerySet[Run]:
    return Run.objects.filter(installation=installation_id(), needs_sweep=True)


def sweep(
    backends: Collection[Backend],
    lock: int,
    watch: Watcher,
    should_stop: Callable[[], bool],
    before_a_run: bool = False,
) -> dict[str, str]:
    """Remove what these backends left. Returns by name why something may remain."""
    specs, faults = [], {}
    for backend in backends:
        try:
            specs.append(spec_of(backend))
        except InputError as error:
            faults[backend.name] = str(error)
    if specs:
        faults |= perform(RemoveLeftovers(specs, before_a_run), lock, watch, should_stop)
    return faults


def _clear_reminders(but_for: Collection[str]) -> None:
    _unswept_runs().exclude(participants__name__in=list(but_for)).update(needs_sweep=False)
    kept = set(Backend.objects.filter(name__in=list(but_for)).values_list("pk", flat=True))
    for reminder in _reminders().glob("[0-9]*"):
        if int(reminder.name) not in kept:
            reminder.unlink()
