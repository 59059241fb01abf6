"""Which host should take which queued run."""

import hashlib

from measurements.models import Backend, Run, Worker
from workers.runs.backends import is_remote


def queue_of(host: str) -> str:
    # A host's name may hold characters that a broker reads as patterns or paths.
    return f"host-{hashlib.sha256(host.encode()).hexdigest()[:16]}"


def hosts_for(run: Run, workers: list[Worker]) -> list[str]:
    """The host that the run names, or else those that can run the most of its backends."""
    if run.host:
        return [run.host]
    wanted = set(run.request.get("backends", []))
    # A backend that a worker has not looked at yet counts as one that it can run.
    misses = {worker.host: sum(bool(worker.problems.get(name)) for name in wanted) for worker in workers}
    return [host for host, count in misses.items() if count == min(misses.values())]


def runs_waiting_for(host: str) -> list[Run]:
    """Oldest first, less those that wait for a remote backend."""
    workers = list(Worker.objects.alive())
    queued = Run.objects.filter(status=Run.Status.QUEUED, host__in=["", host]).order_by("created_at")
    in_use = Backend.objects.filter(participants__run__status=Run.Status.RUNNING)
    queued = queued.exclude(participants__backend__in=[backend for backend in in_use if is_remote(backend)])
    return [run for run in queued if host in hosts_for(run, workers)]
