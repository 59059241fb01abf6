"""The helper process that runs one private engine and clears up after it.

The engine gets PID, mount and cgroup namespaces of its own. When their first process exits, the kernel
ends every container and drops every mount. What remains is one cgroup tree and one run folder, both named
after the engine's folder, so that the next start can remove them if this process was killed too.
"""

import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from filelock import FileLock, Timeout

from workers.host import linux
from workers.host.engines.cgroups import EngineCgroups
from workers.host.engines.own_network import Ports, enter_own_network
from workers.host.helper_channel import owner_channel, report_ready

GRACE_SECONDS = 2
"""An idle engine stops well within this. A busy one would wait 10 s for containers that we mean to kill."""

LOCK_SECONDS = 10
"""Time for the keeper of an owner that was just killed to finish clearing up."""

POLL_SECONDS = 0.02

STATE = "state"
"""A folder in an engine's own that lasts only for one start."""

READY_FILE = "ready"
"""An engine with no Docker socket makes this file in its /run."""

_HOST_STATE = ("/etc/docker", "/var/lib/containers", "/opt/containerd")
"""Engines write here whatever their settings say."""


def keep(folder: Path, run_folder: Path, ports: Ports | None, command: list[str]) -> None:
    owner = owner_channel()
    cgroups = EngineCgroups(run_folder.name, folder / "cgroups")

    def clear_up() -> None:
        cgroups.remove()
        shutil.rmtree(run_folder, ignore_errors=True)
        shutil.rmtree(folder / STATE, ignore_errors=True)

    clear_up()
    try:
        run_folder.mkdir(mode=0o711)
        cgroups.make()
        until_stop, stop = os.pipe()
        linux.unshare(linux.CLONE_NEWPID)
        if (init := os.fork()) == 0:
            owner.close()
            os.close(stop)
            _be_init(folder, run_folder, ports, command, cgroups, until_stop)
        ended = linux.open_pidfd(init)
        try:
            _watch(owner, ended, run_folder / "engine.sock", folder / "engine.log")
        finally:
            os.close(stop)
            while not select.select([ended], [], [], POLL_SECONDS)[0]:
                cgroups.thaw()
            os.waitpid(init, 0)
    finally:
        clear_up()


def _watch(owner: socket.socket, ended: int, address: Path, log: Path) -> None:
    while not (_answers(address) or address.with_name(READY_FILE).exists()):
        events = select.select([owner.fileno(), ended], [], [], POLL_SECONDS)[0]
        if ended in events:
            sys.exit(log.read_text(errors="replace").strip().rpartition("\n")[2])
        if events:
            return
    report_ready(owner)
    select.select([owner.fileno(), ended], [], [])


def _answers(address: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as connection, suppress(OSError):
        connection.settimeout(1)
        connection.connect(str(address))
        connection.sendall(b"GET /_ping HTTP/1.0\r\n\r\n")
        return b" 200 " in connection.recv(64)
    return False


def _be_init(
    folder: Path,
    run_folder: Path,
    ports: Ports | None,
    command: list[str],
    cgroups: EngineCgroups,
    until_stop: int,
) -> NoReturn:
    try:
        with (folder / "engine.log").open("wb") as log, Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), 0)
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        linux.enter_private_mounts(user_namespace=False)
        linux.mount("proc", "/proc", "proc")
        cgroups.enter()
        _replace_run(run_folder)
        for path in map(Path, _HOST_STATE):
            if path.is_dir() and not folder.is_relative_to(path):
                linux.mount("tmpfs", str(path), "tmpfs")
        if ports:
            enter_own_network(ports)
        engine = subprocess.Popen(command)
        threading.Thread(target=_stop_when_told, args=(until_stop, engine.pid), daemon=True).start()
        while os.wait()[0] != engine.pid:  # the first process adopts every orphan
            pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _replace_run(run_folder: Path) -> None:
    """This hides the machine's own containerd and systemd, but must not hide its name servers."""
    resolver = Path("/etc/resolv.conf").resolve()
    if resolver.is_relative_to("/run") and resolver.exists():
        copy = run_folder / resolver.relative_to("/run")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(resolver, copy)
    linux.mount(str(run_folder), "/run", flags=linux.MS_BIND)


def _stop_when_told(until_stop: int, engine: int) -> None:
    os.read(until_stop, 1)  # returns when the keeper closes the pipe, or dies
    os.kill(engine, signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(0)


def main(folder: str, run_folder: str, own_network: str, *command: str) -> None:
    ports = Ports(*json.loads(own_network)) if own_network else None
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        with FileLock(Path(folder, "lock"), timeout=LOCK_SECONDS):
            keep(Path(folder), Path(run_folder), ports, list(command))
    except Timeout:
        sys.exit(f"another engine is running from {folder}")


if __name__ == "__main__":
    main(*sys.argv[1:])
