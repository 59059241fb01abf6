"""A driver whose sandboxes are started by a node, which gives them limits and a writable layer."""

import os
import pickle
import socket
import sys
import threading
from abc import abstractmethod
from functools import cached_property
from pathlib import Path

from workers.drivers._limits import Limits
from workers.drivers.contract import (
    Description,
    Driver,
    DriverError,
    ExecResult,
    OptionsT,
    Site,
    Treatment,
    Usage,
)
from workers.drivers.reference.namespaces.messages import WRITES_FOLDER, NodeSettings
from workers.drivers.reference.namespaces.sandbox import Sandbox, destroy_unheld, running_shells
from workers.drivers.reference.namespaces.writes import WritableLayers
from workers.host.cgroups import Group, Size
from workers.host.helper_process import HelperProcess
from workers.host.hierarchies import Hierarchies
from workers.host.requirements import require_file_system, require_namespaces
from workers.host.sandbox_files import copy_in, copy_out
from workers.host.usage import folder_bytes


class NodeDriver(Driver[OptionsT]):
    uses_store = True

    def __init__(self, options: OptionsT, site: Site) -> None:
        super().__init__(options, site)
        self._limits = Limits()
        self._writes = WritableLayers(site.folder / WRITES_FOLDER, site.prefix)
        self._node: HelperProcess | None = None
        self._node_settings: NodeSettings | None = None
        self._sandboxes: dict[str, Sandbox] = {}
        self._lock = threading.RLock()

    @property
    def user_namespace(self) -> bool:
        return os.geteuid() != 0

    def needed(self, cgroups: Hierarchies) -> Hierarchies:
        return cgroups.without_freezer()

    def check(self) -> None:
        require_namespaces(self.user_namespace)
        require_file_system("overlay")

    def create(self, name: str) -> None:
        with self._lock:
            if name in self._sandboxes:
                raise DriverError(f"a sandbox is already called {name}")
            sandbox = self._sandboxes[name] = self._obtain(name)
        try:
            sandbox.shell.wait_ready()
        except DriverError:
            self.destroy(name)
            raise

    def exec(self, name: str, command: str) -> ExecResult:
        return self._sandbox(name).shell.run(command)

    def destroy(self, name: str) -> None:
        with self._lock:
            sandbox = self._sandboxes.get(name)
        if sandbox:
            sandbox.destroy()
            self._sandboxes.pop(name, None)
        elif sys.platform == "linux" and name.startswith(self.site.prefix):
            destroy_unheld(name, Group(Hierarchies.find(), name))
            self._writes.remove(name)

    def upload(self, name: str, source: Path, target: str) -> None:
        sandbox = self._sandbox(name)
        copy_in(sandbox.living_pid(), source, target, sandbox.owner)

    def download(self, name: str, source: str, target: Path) -> None:
        copy_out(self._sandbox(name).living_pid(), source, target)

    def leftovers(self) -> list[str]:
        if sys.platform != "linux":
            return []
        prefix = self.site.prefix
        return sorted({*running_shells(prefix), *Hierarchies.find().names(prefix), *self._writes.names()})

    def memory_bytes(self, name: str) -> int | None:
        return self._sandbox(name).memory_bytes()

    def memory_kills(self, name: str) -> int | None:
        return self._sandbox(name).group.memory_kills()

    def usage(self, name: str) -> Usage:
        return self._sandbox(name).usage()

    def disk_bytes(self) -> int | None:
        return folder_bytes(self.site.folder)

    def close(self) -> None:
        self._stop_node()

    @abstractmethod
    def _obtain(self, name: str) -> Sandbox:
        """It need not be ready yet."""

    @cached_property
    def _writes_on_disk(self) -> bool:
        return self._writes.fit_on_disk(self.user_namespace)

    @property
    def _channel(self) -> socket.socket:
        if self._node is None:
            raise DriverError("the backend is not prepared")
        return self._node.channel

    def _size(self) -> Size:
        return self._limits.size(self.site)

    def _describe(self, version: str) -> Description:
        in_memory = () if self._writes_on_disk else (Treatment.WRITES_IN_MEMORY,)
        return self._limits.describe(self.site, version, (Treatment.RESIDENT_SHELL, *in_memory))

    def _sandbox(self, name: str) -> Sandbox:
        if sandbox := self._sandboxes.get(name):
            return sandbox
        raise DriverError(f"no sandbox is called {name}")

    def _find_settings(self, layer_format: str = "") -> NodeSettings:
        """Also turns on the cgroup controllers that they name."""
        self._limits = Limits.within(self.needed(Hierarchies.find().enable()))
        return NodeSettings(
            self.site.store,
            str(self.site.folder.resolve()),
            self.site.prefix,
            layer_format,
            self.user_namespace,
            self._limits.cgroups,
            str(self._writes.folder.resolve()) if self._writes_on_disk else "",
        )

    def _start_node(self, settings: NodeSettings) -> None:
        self._node = HelperProcess(
            "workers.drivers.reference.namespaces.node_server", secret=pickle.dumps(settings).hex()
        )
        self._node_settings = settings

    def _stop_node(self) -> None:
        with self._lock:
            node, self._node, self._node_settings = self._node, None, None
        if node:
            node.close()
        for name in list(self._sandboxes):
            self.destroy(name)
