"""Runs a command in a pod, over the API server's WebSocket."""

import json
from contextlib import suppress
from typing import IO

import websocket

from workers.drivers.contract import OUTPUT_LIMIT, DriverError, ExecResult
from workers.drivers.kubernetes.api import Api, api_errors

# A message's first byte says which stream it belongs to.
_STDIN, _STDOUT, _STDERR, _STATUS = (bytes([channel]) for channel in range(4))
SEND_BYTES = 256 * 1024


class NotRun(DriverError):
    """The node could not run the command to its end."""


class Commands:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._open: dict[websocket.WebSocket, str] = {}

    def run(
        self, pod: str, command: str, stdin: IO[bytes] | None = None, stdout: IO[bytes] | None = None
    ) -> ExecResult:
        """With `stdout`, the result holds only standard error."""
        with api_errors():
            connection = self._api.open_exec(pod, command, has_input=stdin is not None)
            self._open[connection] = pod
            try:
                # A command that has ended stops reading, and its status says why.
                with suppress(OSError):
                    while stdin and (piece := stdin.read(SEND_BYTES)):
                        connection.send_binary(_STDIN + piece)
                return _read_result(connection, stdout)
            finally:
                del self._open[connection]
                connection.shutdown()

    def interrupt(self, pod: str | None = None) -> None:
        """End the calls that wait on one pod, or on any."""
        for connection, its_pod in self._open.copy().items():
            if pod in (its_pod, None):
                with suppress(OSError, AttributeError):  # it has just ended
                    connection.abort()


def _read_result(connection: websocket.WebSocket, stdout: IO[bytes] | None) -> ExecResult:
    output = b""
    while True:
        kind, message = connection.recv_data()
        channel, data = message[:1], message[1:]
        if kind == websocket.ABNF.OPCODE_CLOSE:
            raise NotRun("the command's stream ended without an exit status")
        if channel == _STATUS and data:
            return ExecResult(_exit_status(json.loads(data)), output)
        if stdout and channel == _STDOUT:
            stdout.write(data)
        elif channel in (_STDOUT, _STDERR):
            output = (output + data)[-OUTPUT_LIMIT:]


def _exit_status(status: dict[str, object]) -> int:
    match status:
        case {"status": "Success"}:
            return 0
        case {"details": {"causes": [{"reason": "ExitCode", "message": str(code)}, *_]}}:
            return int(code)
    raise NotRun(f"the node could not run the command: {status.get('message')}")
