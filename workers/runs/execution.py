"""Takes a queued run to its end on this host. `envtax measure` and the Celery task both come here."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Event as Flag

from django.conf import settings
from django.db import DatabaseError, IntegrityError, InterfaceError, transaction
from django.utils import timezone

from measurements.errors import InputError
from measurements.jobs.replays import replay_results_of_run
from measurements.models import Backend, LoadHost, Participant, Run
from workers.drivers.registry import driver_class
from workers.probes.assignments import Measure
from workers.probes.backend.bench import BackendSpec, problem_of
from workers.probes.events import BackendChecked, Event
from workers.probes.probe_process import ProbeDied, ProbeFailed
from workers.probes.timing.causes import cause_of
from workers.probes.timing.halt import Halted
from workers.runs.backends import installation_id, require_not_in_use
from workers.runs.disk_reserve import keep_reserve
from workers.runs.host_lock import HOST_IN_USE, HostBusy
from workers.runs.hosts.closing import close_shared_run
from workers.runs.hosts.meeting import Meeting
from workers.runs.hosts.membership import Membership
from workers.runs.hosts.request import require_hosts_free
from workers.runs.planning import assignment_of, spec_for, suite_of
from workers.runs.probing import Watcher, log_notices, no_answer, perform
from workers.runs.recorder import DiskFull, Recorder, RunTakenAway, end_run, patiently
from workers.runs.recovery import recover

STOPPED = "it was stopped before its end"


def execute(run: Run, lock: int, stop: Flag, watch: Watcher = log_notices) -> None:
    """Call with the host's lock. Does nothing if the run is no longer queued; `HostBusy` if it must wait."""
    recover(lock, watch=watch, should_stop=stop.is_set, before_a_run=True)
    keep_reserve()
    if stop.is_set() or not _claim(run):
        return
    probe_died = False
    status, error = Run.Status.INTERRUPTED, STOPPED
    try:
        membership = Membership.join(run)
        status, error = (
            _lead(run, lock, stop, watch, membership) if membership else _measure(run, lock, stop, watch)
        )
    except RunTakenAway:
        pass
    except ProbeDied as death:
        probe_died, error = True, str(death)
    except (DatabaseError, InterfaceError) as failure:
        error = f"its samples could not be stored: {cause_of(failure)}"
    except (ProbeFailed, DiskFull, OSError) as failure:
        status, error = Run.Status.FAILED, cause_of(failure)
    except Exception as failure:
        status, error = Run.Status.FAILED, f"an error in envtax: {type(failure).__name__}"
        raise
    finally:
        patiently(partial(end_run, run, status, error))
    with suppress(DatabaseError, InterfaceError):  # the job's page would then work them out
        replay_results_of_run(run)
    if probe_died:
        with suppress(ProbeFailed):  # what stays is looked for again at the next start
            recover(lock, watch=watch, should_stop=stop.is_set)


def _claim(run: Run) -> bool:
    """Of all who try, one succeeds: however often the task is delivered, the run is measured once."""
    now = timezone.now()
    try:
        with transaction.atomic():
            # Locked, so that two hosts cannot both find a remote backend free.
            backends = list(Backend.objects.filter(participants__run=run).select_for_update(of=["self"]))
            claimed = Run.objects.filter(
                pk=run.pk, status=Run.Status.QUEUED, host__in=["", settings.ENVTAX_HOST]
            ).update(
                status=Run.Status.RUNNING,
                host=settings.ENVTAX_HOST,
                installation=installation_id(),
                needs_sweep=True,
                started_at=now,
                heartbeat_at=now,
            )
            if claimed:
                require_not_in_use(backends, but_by=run)
                require_hosts_free(run)
                run.participants.update(measured_at=now)
    except IntegrityError:
        raise HostBusy(HOST_IN_USE) from None
    return bool(claimed)


def _lead(run: Run, lock: int, stop: Flag, watch: Watcher, membership: Membership) -> tuple[Run.Status, str]:
    with membership.beating():
        try:
            outcome = _measure(run, lock, stop, watch, membership)
            if outcome[0] == Run.Status.INTERRUPTED and stop.is_set():
                membership.become(LoadHost.State.ENDING, error="was stopped")
        finally:
            fault = close_shared_run(run, membership, lock)
    return (Run.Status.INTERRUPTED, fault) if fault else outcome


def _measure(
    run: Run, lock: int, stop: Flag, watch: Watcher, membership: Membership | None = None
) -> tuple[Run.Status, str]:
    recorder = Recorder(run, is_shared=bool(membership))
    cancelled = False

    def note(event: Event) -> None:
        recorder.store(event)
        watch(event)

    def should_stop() -> bool:
        nonlocal cancelled
        cancelled |= recorder.beat()
        return cancelled or stop.is_set() or bool(membership and membership.fault)

    assignment, answer = _assignment(run, note), no_answer
    if membership:
        assignment, answer = replace(assignment, seat=membership.seat), Meeting(membership.me).answer
    try:
        perform(assignment, lock, note, should_stop, answer)
    except Halted:
        return (Run.Status.CANCELLED, "") if cancelled else (Run.Status.INTERRUPTED, STOPPED)
    if recorder.any_backend_ready:
        return Run.Status.FINISHED, ""
    return Run.Status.FAILED, "none of its backends could run"


def _assignment(run: Run, note: Watcher) -> Measure:
    suite, specs = suite_of(run), []
    for participant in run.participants.select_related("backend"):
        if participant.backend is None:
            note(
                BackendChecked(participant.name, "it was removed before the run began", request_at_fault=True)
            )
            continue
        try:
            specs.append(_enter(participant, participant.backend, many_images=len(suite.images.names) > 1))
        except InputError as error:
            note(problem_of(participant.name, error))
    return assignment_of(run, specs)


def _enter(participant: Participant, backend: Backend, many_images: bool) -> BackendSpec:
    """Copy the backend as it stands now, so that later edits cannot change what the results mean."""
    driver = driver_class(backend.driver)
    participant.driver = backend.driver
    participant.options = backend.options
    participant.family = driver.family
    participant.system = driver.mechanism.system if driver.mechanism else backend.system
    participant.attested = backend.attested and not driver.mechanism
    participant.save()
    return spec_for(participant, backend, many_images)
