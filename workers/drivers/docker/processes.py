"""Runs a command in a container, and moves files through one.

The engine's archive calls would not do for files: gVisor may never see what they write.
"""

import struct
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any

import docker

from workers.drivers.contract import OUTPUT_LIMIT, DriverError, ExecResult
from workers.host.engines.client import api_url, require_success
from workers.host.file_commands import read_command, require_exit_0, write_command

FRAME_HEADER = struct.Struct(">4xI")
_STANDARD_OUTPUT = 1
SEND_BYTES = 256 * 1024

EXIT_POLL_SECONDS = 0.002
"""An engine may close a command's output just before it records the exit status."""


def run_in_container(
    engine: docker.APIClient, container: str, command: str, stdout: IO[bytes] | None = None
) -> ExecResult:
    """With `stdout`, the result holds only standard error."""
    exec_id = engine.exec_create(container, ["sh", "-c", command])["Id"]
    output = b""
    # The SDK's exec_start reads the bare socket, and so loses output that arrives with the headers.
    url = api_url(engine, f"exec/{exec_id}/start")
    with engine.post(url, json={"Detach": False, "Tty": False}, stream=True, timeout=None) as response:
        require_success(response)
        while len(header := response.raw.read(FRAME_HEADER.size)) == FRAME_HEADER.size:
            piece = response.raw.read(*FRAME_HEADER.unpack(header))
            if stdout and header[0] == _STANDARD_OUTPUT:
                stdout.write(piece)
            else:
                output = (output + piece)[-OUTPUT_LIMIT:]
    return ExecResult(_exit_status(engine, exec_id), output)


def upload_to_container(engine: docker.APIClient, container: str, source: Path, target: str) -> None:
    exec_id = engine.exec_create(container, ["sh", "-c", write_command(source, target)], stdin=True)["Id"]
    with closing(engine.exec_start(exec_id, socket=True)) as stream, source.open("rb") as file:
        connection: Any = getattr(stream, "_sock", stream)  # what the SDK returns depends on the transport
        # A command that has ended stops reading, and its status says why.
        with suppress(ConnectionError):
            while piece := file.read(SEND_BYTES):
                connection.sendall(piece)
            while connection.recv(OUTPUT_LIMIT):
                pass
    require_exit_0(ExecResult(_exit_status(engine, exec_id), b""), f"writing {target}")


def download_from_container(engine: docker.APIClient, container: str, source: str, target: Path) -> None:
    with target.open("wb") as file:
        require_exit_0(run_in_container(engine, container, read_command(source), file), f"reading {source}")


def _exit_status(engine: docker.APIClient, exec_id: str) -> int:
    while (state := engine.exec_inspect(exec_id))["Running"]:
        time.sleep(EXIT_POLL_SECONDS)
    if state["ExitCode"] is None:
        raise DriverError("the engine gave no exit status for the command")
    return int(state["ExitCode"])
