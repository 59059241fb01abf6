"""Turns a fresh fork of the launcher into a sandbox: its cgroups, namespaces, root and resident shell.

Paths are plain text and relative to the stage, because all of this is part of every timed start.
"""

# ruff: noqa: PTH101, PTH102, PTH103, PTH105, PTH106, PTH112, PTH211

import fcntl
import os
import pickle
import signal
import socket
import struct
from typing import NoReturn

from workers.drivers.reference.namespaces.messages import (
    MESSAGE_BYTES,
    SHELL_ARGUMENTS,
    NodeSettings,
    Start,
    StartTool,
)
from workers.host import linux
from workers.host.cgroups import Group
from workers.host.linux import MS_BIND, MS_MOVE, MS_NODEV, MS_NOEXEC, MS_NOSUID, MS_RDONLY, MS_REMOUNT

DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
DEVICE_LINKS = {
    "fd": "/proc/self/fd",
    "stdin": "/proc/self/fd/0",
    "stdout": "/proc/self/fd/1",
    "stderr": "/proc/self/fd/2",
    "ptmx": "pts/ptmx",
}

_NAMESPACES = linux.CLONE_NEWNET | linux.CLONE_NEWIPC | linux.CLONE_NEWUTS | linux.CLONE_NEWCGROUP
_LAUNCHER_DESCRIPTORS = 64  # it holds under ten, and each new one takes the lowest free number
_SET_INTERFACE_FLAGS, _LOOPBACK_UP = 0x8914, struct.pack("16sH22x", b"lo", 1)


def set_stage(stage: str, writes: str) -> None:
    """Once, in the launcher: enter a tmpfs that holds the layers and the /dev that sandboxes share."""
    os.makedirs(stage, exist_ok=True)
    linux.mount("tmpfs", stage, "tmpfs")
    os.chdir(stage)
    for folder in ("scratch", "root", "dev"):
        os.mkdir(folder)
    if writes:
        os.symlink(writes, "writes")  # a comma or colon in the real path would break an overlay's options
    linux.mount("tmpfs", "dev", "tmpfs", MS_NOSUID, "mode=755")
    for name in DEVICES:
        os.mknod(f"dev/{name}")
        linux.mount(f"/dev/{name}", f"dev/{name}", flags=MS_BIND)
        _make_read_only(f"dev/{name}")  # or a sandbox's chmod would reach the host's node
    for name, target in DEVICE_LINKS.items():
        os.symlink(target, f"dev/{name}")
    os.mkdir("dev/shm")
    os.mkdir("dev/pts")
    _make_read_only("dev")


def set_inheritance() -> None:
    """Once, in the launcher: what every sandbox inherits, and so need not spend its start on."""
    linux.unshare(linux.CLONE_NEWUTS)
    socket.sethostname("sandbox")
    linux.limit_programs_to(frozenset(linux.SANDBOX_CAPABILITIES.values()))


def restore_signals() -> None:
    for number in signal.valid_signals():
        if signal.getsignal(number) == signal.SIG_IGN:  # which exec would keep
            signal.signal(number, signal.SIG_DFL)


def _make_read_only(path: str) -> None:
    locked = os.statvfs(path).f_flag & (MS_NOSUID | MS_NODEV | MS_NOEXEC)  # a user namespace must keep these
    linux.mount("", path, flags=MS_REMOUNT | MS_BIND | MS_RDONLY | locked)


def become_sandbox(
    start: Start, settings: NodeSettings, layer_server: socket.socket, group: Group
) -> NoReturn:
    arrival = _ask_for_layers(start, layer_server)
    group.make_and_join_v1()
    group.confine(start.size, start.memory_ceiling)
    linux.unshare(_NAMESPACES)
    fcntl.ioctl(socket.SocketType(socket.AF_UNIX), _SET_INTERFACE_FLAGS, _LOOPBACK_UP)
    if arrival:
        await_layer_server(arrival)
    os.closerange(3, _LAUNCHER_DESCRIPTORS)  # or a WORKDIR of /proc/self/fd/N would lead out
    linux.unshare(linux.CLONE_NEWNS)  # only now, since it copies the layers' mounts
    _mount_root(start, settings)
    # Unlike pivot_root, chroot also forbids new user namespaces, and the capabilities that they grant.
    # Nothing leads back out: the shell keeps no folder open, and cannot chroot or mount.
    os.chroot("root")
    os.chdir("/")
    _run_shell(start)


def become_tool(start: StartTool, settings: NodeSettings, group: Group) -> NoReturn:
    group.make_and_join_v1()
    group.confine(start.size)
    if settings.writes:
        for folder in ("", "upper", "work"):
            os.mkdir(f"{settings.writes}/{start.name}/{folder}")
    os.closerange(3, _LAUNCHER_DESCRIPTORS)
    linux.unshare(linux.CLONE_NEWNS)
    # The tool looks its child up by the id that it has in this PID namespace.
    linux.mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC)
    os.execve(start.command[0], start.command, {})  # the sandbox can read the environment of its copy


def _ask_for_layers(start: Start, layer_server: socket.socket) -> socket.socket | None:
    """The socket that will tell of their arrival, or None if the node has them all."""
    if not (missing := [layer for layer in start.layers if not os.access(layer.key, os.F_OK)]):
        return None
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with theirs:
        socket.send_fds(layer_server, [pickle.dumps(missing)], [theirs.fileno()])
    return ours


def await_layer_server(arrival: socket.socket) -> None:
    with arrival:
        if (answer := arrival.recv(MESSAGE_BYTES)) != b"+":
            raise OSError(answer.decode() or "the layer server has exited")


def try_upper_layer(folder: str, user_namespace: bool) -> None:
    """In a process of its own. Raises unless a writable layer in `folder` can hide a lower one's files."""
    linux.enter_private_mounts(user_namespace)
    os.makedirs(f"{folder}/lower/folder")
    os.chdir(folder)
    os.mkdir("root")
    os.mknod("lower/file")
    _mount_overlay("lower", ".", user_namespace)
    os.replace("root/file", "root/moved")
    os.rmdir("root/folder")
    os.mkdir("root/folder")


def _mount_overlay(lower: str, writable: str, user_namespace: bool) -> None:
    # Made in the upper layer, /proc and /dev are folders whatever the image has under those names.
    for folder in ("upper", "upper/proc", "upper/dev", "work"):
        os.mkdir(f"{writable}/{folder}")
    # Not `volatile`: it would spare teardown its flush, but also ignore fsync, which Docker honours.
    options = f"lowerdir={lower},upperdir={writable}/upper,workdir={writable}/work"
    linux.mount("overlay", "root", "overlay", MS_NODEV, options + ",userxattr" * user_namespace)


def _mount_root(start: Start, settings: NodeSettings) -> None:
    room = start.memory_ceiling or start.size.memory_bytes
    linux.mount("tmpfs", "scratch", "tmpfs", options=f"size={room}")
    os.mkdir("scratch/shm")
    os.chmod("scratch/shm", 0o1777)
    writable = f"writes/{start.name}" if settings.writes else "scratch/layer"
    os.mkdir(writable)
    _mount_overlay(":".join(layer.key for layer in start.layers), writable, settings.user_namespace)
    # Read-only, because user 0 needs no capability to write to /proc/sys.
    linux.mount("proc", "root/proc", "proc", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC)
    linux.mount("dev", "root/dev", flags=MS_MOVE)
    linux.mount("scratch/shm", "root/dev/shm", flags=MS_BIND)
    linux.mount("devpts", "root/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "ptmxmode=666")


def _run_shell(start: Start) -> NoReturn:
    if not os.path.lexists("/tmp"):
        os.mkdir("/tmp")
        os.chmod("/tmp", 0o1777)
    if not os.path.isdir(start.workdir):
        os.makedirs(start.workdir)
    os.chdir(start.workdir)
    os.setsid()
    if start.ids:
        uid, gid, groups = start.ids
        os.fchown(1, uid, gid)  # or `>/dev/stderr` could not open the pipe
        os.setgroups(groups)
        os.setgid(gid)
        os.setuid(uid)
    try:
        os.execve("/bin/sh", [*SHELL_ARGUMENTS, start.name], start.env)
    except OSError as error:
        raise OSError(f"could not run the image's /bin/sh: {error.strerror}") from None
