"""Runs the conformance check for a stored backend, and keeps the answer."""

from threading import Event as Flag

from measurements.errors import InputError
from measurements.models import Backend
from workers.probes.bench import problem_of
from workers.probes.events import BackendChecked, Swept
from workers.probes.jobs import CheckConformance
from workers.probes.probe_process import ProbeFailed, ProbeProcess
from workers.probes.suites import load_suite
from workers.runs.backends import record_check, spec_of
from workers.runs.execution import HEARTBEAT_SECONDS, Watcher
from workers.runs.host_lock import host_lock
from workers.runs.recovery import sweep_reminder


def check_backend(
    backend: Backend, stop: Flag, watch: Watcher = lambda event: None, image: str | None = None
) -> BackendChecked:
    """Raises `HostBusy` while a run has the host, and `Halted` if it was stopped."""
    answer = BackendChecked(backend.name, "the check gave no answer")
    try:
        job = CheckConformance(spec_of(backend), load_suite("quick"), image)
        with (
            host_lock() as lock,
            sweep_reminder(backend) as swept,
            ProbeProcess(job, keep_open=[lock]) as probe,
        ):
            for event in probe.events(HEARTBEAT_SECONDS):
                if isinstance(event, BackendChecked):
                    answer = event
                if isinstance(event, Swept) and not event.faults:
                    swept()
                if event:
                    watch(event)
                if stop.is_set():
                    probe.stop()
    except (InputError, ProbeFailed) as error:
        answer = problem_of(backend.name, error)
    record_check(answer)
    Backend.objects.filter(pk=backend.pk).update(conformance_problem=answer.problem)
    return answer
