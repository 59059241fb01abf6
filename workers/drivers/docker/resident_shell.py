"""Reaches a container's first process, an idle `sh`, through one attached connection."""

import sys
from contextlib import closing

import docker
from docker.transport import UnixHTTPAdapter

from workers.drivers.contract import Unavailable
from workers.drivers.docker.processes import FRAME_HEADER
from workers.host.engines.client import api_url, require_success
from workers.host.shell import Shell

# Blank keys, or Podman would hang up at a command that holds Ctrl-P and Ctrl-Q.
_STREAMS = {"stream": "1", "stdin": "1", "stdout": "1", "detachKeys": ""}
_UPGRADE = {"Connection": "Upgrade", "Upgrade": "tcp"}


def require_attachable(engine: docker.APIClient) -> None:
    """`Shell` works on a bare socket, with Linux's system calls."""
    if sys.platform != "linux":
        raise Unavailable("`resident_shell` requires Linux", "add the backend without that option")
    adapter = engine.get_adapter(engine.base_url)
    if not (engine.base_url.startswith("http://") or isinstance(adapter, UnixHTTPAdapter)):
        raise Unavailable(
            "`resident_shell` does not work over TLS or ssh://",
            "forward the engine's socket with `ssh -L`, and give its unix:// address as `host`",
        )


def attach_shell(engine: docker.APIClient, container: str) -> Shell:
    """Call `join_error_output` before the first command."""
    url = api_url(engine, f"containers/{container}/attach")
    with closing(engine.post(url, params=_STREAMS, headers=_UPGRADE, stream=True)) as response:
        require_success(response)
        socket = response.raw.fileno()
        return Shell(socket, socket, Unframer())


def join_error_output(shell: Shell) -> None:
    """Returns once the shell has answered. As two streams, one could land inside a line of the other."""
    shell.run_resident("exec 2>&1")


class Unframer:
    """Takes the engine's frames in pieces of any size, and gives the output in those that are complete."""

    def __init__(self) -> None:
        self._unread = bytearray()

    def __call__(self, piece: bytes) -> bytes:
        self._unread += piece
        output = bytearray()
        while len(self._unread) >= FRAME_HEADER.size:
            end = FRAME_HEADER.size + FRAME_HEADER.unpack_from(self._unread)[0]
            if len(self._unread) < end:
                break
            output += self._unread[FRAME_HEADER.size : end]
            del self._unread[:end]
        return bytes(output)
