"""One backend's pods: it makes them, waits on them, runs commands in them and removes them."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO

from workers.drivers.contract import DriverError, ExecResult, Site
from workers.drivers.kubernetes import pods
from workers.drivers.kubernetes.api import Api, Refused, api_errors
from workers.drivers.kubernetes.commands import Commands, NotRun
from workers.drivers.kubernetes.options import KubernetesOptions
from workers.drivers.kubernetes.pods import Json
from workers.drivers.kubernetes.watched import Watched

# A kubelet looks at its containers once a second, and only then says why one has ended.
EXPLANATION_SECONDS = 3
KILLED = 137
_PULLS, _WARNINGS = "reason=Pulled", "type=Warning"


class Sandboxes:
    def __init__(self, options: KubernetesOptions, site: Site) -> None:
        self.api = Api(options, site.concurrency)
        self._commands = Commands(self.api)
        self.wanted: set[str] = set()
        self._list_pods = partial(self.api.pods, f"{pods.LABEL}={pods.label_of(site)}")
        try:
            self._pods = Watched(self._list_pods, lambda pod: pod["metadata"]["name"])
        except BaseException:
            self.api.close()
            raise
        self._events: dict[str, Watched] = {}
        with suppress(Refused):  # it may lack the right to read them
            for kind in (_PULLS, _WARNINGS):
                self._events[kind] = Watched(
                    partial(self.api.pod_events, kind), partial(pods.subject_of, site.prefix)
                )

    def schedule(self, pod: Json, seconds: float | None = None) -> None:
        """An unschedulable pod is waited for, since an autoscaler may be adding a node."""
        name = pod["metadata"]["name"]
        self.wanted.add(name)
        created = self.api.create_pod(pod)
        if name not in self.wanted:
            self.remove(name)
        self._await(name, pods.has_node, created, seconds)

    def await_running(self, name: str) -> None:
        self._await(name, pods.is_running)

    def await_first(self, name: str, patience_seconds: float) -> None:
        """A pull may take as long as it needs, but a pod that the node warns of is given up on."""
        self._pods.wait(
            name,
            lambda pod: pod is None or pods.fault_of(pod) or pods.is_running(pod),
            None,
            patience_seconds,
        )
        self._await(name, pods.is_running, seconds=0 if self._event(_WARNINGS, name) else None)

    def run(self, name: str, command: str, **streams: IO[bytes]) -> ExecResult:
        try:
            result = self._commands.run(name, command, **streams)
            if result.exit_code == KILLED:  # alone, or with its pod?
                self._commands.run(name, ":")
        except (Refused, NotRun) as error:
            if fault := pods.fault_of(self._pods.wait(name, pods.fault_of, seconds=EXPLANATION_SECONDS)):
                raise DriverError(fault) from error
            raise
        return result

    def remove(self, name: str) -> None:
        """Returns when the kubelet has stopped the pod, and the API server has forgotten it."""
        self.wanted.discard(name)
        self._commands.interrupt(name)
        if deleted := self.api.delete_pod(name):
            self._pods.wait(name, lambda pod: pod is None, after=deleted)

    def names(self) -> list[str]:
        """From the API server, since the watch may lag or be broken."""
        with api_errors():
            return [pod["metadata"]["name"] for pod in self._list_pods().json()["items"]]

    def fault(self, name: str) -> str:
        return pods.fault_of(self._pods.get(name))

    def why_waiting(self, name: str) -> str:
        pod, warning = self._pods.get(name), self._event(_WARNINGS, name)
        if pod and pod["metadata"].get("deletionTimestamp") and not self._pods.outage:
            return "the pod is being deleted, and its node has not confirmed it"
        return self._pods.outage or (pods.fault_of(pod) or pods.progress_of(pod, warning) if pod else "")

    def pull_seconds(self, name: str) -> float | None:
        return pods.pull_seconds_in(event) if (event := self._event(_PULLS, name)) else None

    def close(self) -> None:
        self._commands.interrupt()
        for watched in (self._pods, *self._events.values()):
            watched.close()
        self.api.close()

    def _event(self, kind: str, name: str) -> Json | None:
        return self._events[kind].get(name) if kind in self._events else None

    def _await(
        self,
        name: str,
        has_come: Callable[[Json], bool],
        after: Json | None = None,
        seconds: float | None = None,
    ) -> None:
        pod = self._pods.wait(
            name, lambda pod: pod is None or pods.fault_of(pod) or has_come(pod), after, seconds
        )
        if pod is None or pods.fault_of(pod) or not has_come(pod):
            raise DriverError(pods.fault_of(pod) or self.why_waiting(name))
