"""Which runs several hosts can share, and when those hosts are free for one."""

from django.conf import settings
from django.db.models import Q

from measurements.errors import InputError
from measurements.formats.checks import quote
from measurements.models import Backend, LoadHost, Run, Worker
from measurements.scenarios import KINDS
from measurements.statistics.windows.hosts import MOST_HOSTS
from workers.probes.suites.suite import Scenarios
from workers.runs.backends import is_remote
from workers.runs.host_lock import HOST_IN_USE, HostBusy

SHARED_SCENARIOS = [name for name, kind in KINDS.items() if kind.in_windows]


def require_shareable(hosts: list[str], backends: list[Backend], scenarios: Scenarios) -> None:
    if len(set(hosts)) < len(hosts):
        raise InputError("--hosts names a host twice")
    if len(hosts) > MOST_HOSTS:
        raise InputError(f"--hosts takes at most {MOST_HOSTS} hosts")
    if len(backends) > 1:
        raise InputError("--hosts works with one backend at a time")
    if not is_remote(backends[0]):
        raise InputError(
            f"--hosts requires a remote backend, and {backends[0].name} runs its sandboxes locally"
        )
    if not set(SHARED_SCENARIOS) & set(scenarios.listed()):
        raise InputError(
            f"--hosts works only with {' and '.join(SHARED_SCENARIOS)}; choose one with --scenario"
        )
    alive = {worker.host: worker for worker in Worker.objects.alive()}
    for host in hosts:
        if host not in alive:
            online = f"workers are online on {', '.join(alive)}" if alive else "start one with envtax worker"
            raise InputError(f"no worker is online on {quote(host)}; {online}")
        if problem := alive[host].problems.get(backends[0].name):
            raise InputError(f"{backends[0].name} cannot run on {host}: {problem}")
        if alive[host].version != alive[hosts[0]].version:
            raise InputError(f"{hosts[0]} and {host} have different versions of envtax")


def require_hosts_free(run: Run) -> None:
    """In the transaction that claims the run. Otherwise two runs could each wait for the other's host."""
    wanted = [each.name for each in run.load_hosts.all()] or [settings.ENVTAX_HOST]
    list(Worker.objects.filter(host__in=wanted).select_for_update())
    others = Run.objects.filter(status=Run.Status.RUNNING).exclude(pk=run.pk).exclude(installation="")
    if others.filter(Q(host__in=wanted) | Q(load_hosts__name__in=wanted)).exists():
        raise HostBusy(HOST_IN_USE if len(wanted) == 1 else "one of its hosts is busy")


def runs_to_join(host: str) -> list[Run]:
    """Those that another host has begun, and in which this one is still awaited."""
    awaited = LoadHost.objects.filter(name=host, place__gt=0, state=LoadHost.State.WAITING)
    return list(Run.objects.filter(status=Run.Status.RUNNING, load_hosts__in=awaited))
