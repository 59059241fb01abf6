"""Asks the kernel what an installation has left on this machine."""

import hashlib
import os
import socket
from contextlib import suppress
from pathlib import Path

import psutil


def processes_of(installation):
    """Those that inherited its data folder or name it, with all their descendants."""
    home, found = str(installation.home), set()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("ENVTAX_HOME") == home or home in " ".join(process.cmdline()):
                found |= {process, *process.children(recursive=True)}
    return found


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def residue_of(installation, seen_processes=()):
    """Processes, mounts, loop devices and cgroups. `seen_processes` were its own earlier on."""
    home = str(installation.home)
    host = installation.environment.get("ENVTAX_HOST") or socket.gethostname()
    prefix = "envtax-" + hashlib.sha256(f"{host}:{home}".encode()).hexdigest()[:8]
    found = [repr(each) for each in {*processes_of(installation), *seen_processes} if is_running(each)]
    found += [line for line in Path("/proc/mounts").read_text().splitlines() if home in line]
    for backing in Path("/sys/block").glob("loop*/loop/backing_file"):
        with suppress(OSError):
            if home in backing.read_text():
                found.append(str(backing))
    return found + cgroups_named(prefix)


def cgroups_named(part):
    """Unlike Path.glob, os.walk passes over a folder that is removed meanwhile."""
    return [folder for folder, _, _ in os.walk("/sys/fs/cgroup") if part in folder]
