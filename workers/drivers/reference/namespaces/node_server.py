"""The node's processes: a keeper, a launcher that forks sandboxes, and the layer server.

    probe ─── keeper ── launcher
       │                  ├── layer server ── FUSE server, squashfuse or tar
       │                  └── sh, or bwrap, for each sandbox
       └───── quota controller

The launcher is the first process of a PID namespace and lives in a private mount namespace. When its
owner's channel closes it exits, and the kernel takes every sandbox, FUSE server, mount and loop device
with it. The keeper then removes the cgroups and writable layers.
Every start forks the launcher, so it imports as little as it can.
"""

import gc
import os
import pickle
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NoReturn

from workers.drivers.reference.namespaces import sandbox_init
from workers.drivers.reference.namespaces.messages import MESSAGE_BYTES, NodeSettings, Start, StartTool
from workers.host import linux
from workers.host.cgroups import Group
from workers.host.helper_channel import owner_channel, owner_secret, report_ready


def main(settings: NodeSettings) -> None:
    linux.enter_private_mounts(settings.user_namespace)
    linux.unshare(linux.CLONE_NEWPID)
    if (launcher := os.fork()) == 0:
        _launch_until_closed(settings)
        return
    os.waitpid(launcher, 0)
    for name in settings.cgroups.names(settings.prefix):
        Group(settings.cgroups, name).remove_if_empty()
    if settings.writes:
        _remove_writes(settings)
    os._exit(0)


def _remove_writes(settings: NodeSettings) -> None:
    """The keeper becomes `rm`, because it cannot fork once its PID namespace has lost its first process."""
    names = [name for name in os.listdir(settings.writes) if name.startswith(settings.prefix)]  # noqa: PTH208
    if names:
        os.chdir(settings.writes)
        os.execvp("rm", ["rm", "-rf", "--", *names])


def _launch_until_closed(settings: NodeSettings) -> None:
    os.umask(0o022)
    linux.mount("proc", "/proc", "proc", linux.MS_NOSUID | linux.MS_NODEV | linux.MS_NOEXEC)
    if settings.layer_format:
        sandbox_init.set_stage(f"{settings.folder}/stage", settings.writes)
        layer_server = _fork_layer_server(settings)
        sandbox_init.set_inheritance()
    sandbox_init.restore_signals()
    signal.signal(signal.SIGCHLD, _reap)
    gc.freeze()
    channel = owner_channel()
    try:
        report_ready(channel)
        while True:
            message, fds, _, _ = socket.recv_fds(channel, MESSAGE_BYTES, 2)
            if not message:
                return
            if isinstance(request := pickle.loads(message), Start):
                become = partial(sandbox_init.become_sandbox, request, settings, layer_server)
                _launch(Group(settings.cgroups, request.name), become, *fds)
            elif isinstance(request, StartTool):
                become = partial(sandbox_init.become_tool, request, settings)
                _launch(Group(settings.cgroups, request.name), become, *fds)
            else:
                socket.send_fds(layer_server, [message], fds)
                os.close(*fds)
    finally:
        for name in settings.cgroups.names(settings.prefix):
            Group(settings.cgroups, name).let_die()


def _reap(*_: object) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _fork_layer_server(settings: NodeSettings) -> socket.socket:
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    if os.fork() == 0:
        ours.close()
        from workers.drivers.reference.namespaces import (
            layer_server,  # after the fork, to keep the launcher small
        )

        layer_server.serve(settings, theirs)
        os._exit(0)
    theirs.close()
    if not ours.recv(1):
        os._exit(1)  # it has said why
    return ours


def _launch(group: Group, become: Callable[[Group], None], commands: int, output: int) -> None:
    """The driver gets the sandbox's pidfd back on the `commands` socket, and any error on `output`."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, commands) as driver:
        opened = [output]
        try:
            if (unified := group.make_unified()) is not None:
                opened.append(unified)
            if (pidfd := linux.fork_as_init(unified)) is None:
                _be_child(partial(become, group), commands, output)
            opened.append(pidfd)
            socket.send_fds(driver, [b"+"], [pidfd])
        except OSError as error:
            with suppress(OSError):
                os.write(output, str(error).encode())
        finally:
            for fd in opened:
                os.close(fd)


def _be_child(become: Callable[[], None], commands: int, output: int) -> NoReturn:
    try:
        os.dup2(commands, 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        become()
    except BaseException as error:
        os.write(2, str(error).encode(errors="replace"))
    finally:
        os._exit(1)


if __name__ == "__main__":
    main(pickle.loads(bytes.fromhex(owner_secret())))
