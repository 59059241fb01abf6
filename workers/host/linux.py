"""The system calls that Python lacks, or that conda's build of it does.

Importing this is safe on any system; calling needs Linux 5.11.
"""

import ctypes
import os
import signal
import struct
from pathlib import Path

CLONE_PIDFD = 0x1000
CLONE_NEWNS = 0x20000
CLONE_NEWCGROUP = 0x2000000
CLONE_NEWUTS = 0x4000000
CLONE_NEWIPC = 0x8000000
CLONE_NEWUSER = 0x10000000
CLONE_NEWPID = 0x20000000
CLONE_NEWNET = 0x40000000
CLONE_INTO_CGROUP = 0x200000000

MS_RDONLY = 0x1
MS_NOSUID = 0x2
MS_NODEV = 0x4
MS_NOEXEC = 0x8
MS_REMOUNT = 0x20
MS_BIND = 0x1000
MS_MOVE = 0x2000
MS_REC = 0x4000
MS_SLAVE = 0x80000
MS_SHARED = 0x100000

SANDBOX_CAPABILITIES = {
    "CHOWN": 0,
    "DAC_OVERRIDE": 1,
    "FOWNER": 3,
    "FSETID": 4,
    "KILL": 5,
    "SETGID": 6,
    "SETUID": 7,
}
"""Images expect root to have these, and they reach only the sandbox's own files and processes."""

# The same on every architecture.
_SYS_PIDFD_SEND_SIGNAL, _SYS_PIDFD_OPEN, _SYS_CLONE3, _SYS_OPENAT2 = 424, 434, 435, 437
_RESOLVE_NO_MAGICLINKS, _RESOLVE_IN_ROOT = 0x2, 0x10
_MFD_CLOEXEC = 1
_MNT_DETACH = 2
_PR_CAPBSET_DROP = 24
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int, action: str) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"could not {action}: {os.strerror(number)}")
    return result


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    result = _libc.mount(
        os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), os.fsencode(options)
    )
    _checked(result, f"mount {kind or source} on {target}")


def unmount(target: str) -> None:
    """At once, though the file system lives until its last user is gone."""
    _checked(_libc.umount2(os.fsencode(target), _MNT_DETACH), f"unmount {target}")


def unshare(flags: int) -> None:
    _checked(_libc.unshare(flags), "make namespaces")


def enter_network(namespace: int) -> None:
    """Only this thread does. `namespace` is an open /proc/PID/ns/net."""
    _checked(_libc.setns(namespace, CLONE_NEWNET), "enter a network namespace")


def enter_private_mounts(user_namespace: bool) -> None:
    """From now on nobody else sees this process's mounts, and they go when it and its children have."""
    if user_namespace:
        _enter_user_namespace()
    unshare(CLONE_NEWNS)
    mount("", "/", flags=MS_REC | MS_SLAVE)


def appear_as_user(number: int) -> None:
    """Enter a user namespace whose only user and group are ours, under this number."""
    user, group = os.geteuid(), os.getegid()
    unshare(CLONE_NEWUSER)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{number} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{number} {group} 1")


def is_only_user() -> bool:
    """Whether this user namespace has no other user to give a file to."""
    return Path("/proc/self/uid_map").read_text().split()[2:] == ["1"]


def _enter_user_namespace() -> None:
    if os.geteuid() != 0:
        appear_as_user(0)
        return
    process = Path("/proc/self").resolve()
    # Root keeps every owner in the image, which only a process outside the namespace may arrange.
    wait, entered = os.pipe()
    if (mapper := os.fork()) == 0:
        try:
            os.close(entered)
            os.read(wait, 1)
            for name in ("uid_map", "gid_map"):
                ours = [line.split() for line in Path("/proc/self", name).read_text().splitlines()]
                (process / name).write_text("\n".join(f"{first} {first} {count}" for first, _, count in ours))
        finally:
            os._exit(0)
    try:
        unshare(CLONE_NEWUSER)
    finally:
        os.close(entered)
        os.close(wait)
        os.waitpid(mapper, 0)


def fork_as_init(cgroup_fd: int | None) -> int | None:
    """Fork the first process of a new PID namespace. The parent gets a pidfd, and the child None.

    Being born in a v2 cgroup spares the RCU grace period that moving there costs. The caller must have
    one thread, because neither libc nor Python learns of this fork.
    """
    pidfd = ctypes.c_int()
    flags = CLONE_NEWPID | CLONE_PIDFD | (0 if cgroup_fd is None else CLONE_INTO_CGROUP)
    fields = (flags, ctypes.addressof(pidfd), 0, 0, signal.SIGCHLD, 0, 0, 0, 0, 0, cgroup_fd or 0)
    arguments = struct.pack("11Q", *fields)
    result = _libc.syscall(ctypes.c_long(_SYS_CLONE3), arguments, ctypes.c_size_t(len(arguments)))
    return pidfd.value if _checked(result, "start a process") else None


def open_pidfd(pid: int) -> int:
    return _checked(_libc.syscall(*map(ctypes.c_long, (_SYS_PIDFD_OPEN, pid, 0))), f"open process {pid}")


def kill_by_pidfd(pidfd: int) -> None:
    arguments = (_SYS_PIDFD_SEND_SIGNAL, pidfd, signal.SIGKILL, 0, 0)
    _checked(_libc.syscall(*map(ctypes.c_long, arguments)), "kill a process")


def open_in_root(root: int, path: str, flags: int, mode: int = 0) -> int:
    """As if the folder `root` were /, so that no link and no .. leads out of it."""
    how = struct.pack("3Q", flags | os.O_CLOEXEC, mode, _RESOLVE_IN_ROOT | _RESOLVE_NO_MAGICLINKS)
    numbers = map(ctypes.c_long, (_SYS_OPENAT2, root))
    return _checked(
        _libc.syscall(*numbers, os.fsencode(path), how, ctypes.c_size_t(len(how))), f"open {path}"
    )


def file_in_memory(name: str) -> int:
    return _checked(_libc.memfd_create(name.encode(), _MFD_CLOEXEC), "make a file in memory")


def limit_programs_to(kept: frozenset[int]) -> None:
    """Any program that this process or a fork runs has no other capability. Until then it keeps them all."""
    for capability in range(int(Path("/proc/sys/kernel/cap_last_cap").read_text()) + 1):
        if capability not in kept:
            _checked(_libc.prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0), "drop capabilities")
    header, sets = struct.pack("Ii", _CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()
    _checked(_libc.capget(header, sets), "read capabilities")
    sets[2] = sets[5] = 0  # the inheritable ones, which would pass the bounding set
    _checked(_libc.capset(header, sets), "drop capabilities")
    _checked(_libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges")
