"""Runs a command in a container."""

import struct
import time

import docker

from workers.drivers.contract import OUTPUT_LIMIT, DriverError, ExecResult
from workers.host.engines.client import api_url, require_success

FRAME_HEADER = struct.Struct(">4xI")

EXIT_POLL_SECONDS = 0.002
"""An engine may close a command's output just before it records the exit status."""


def run_in_container(engine: docker.APIClient, container: str, command: str) -> ExecResult:
    exec_id = engine.exec_create(container, ["sh", "-c", command])["Id"]
    output = b""
    # The SDK's exec_start reads the bare socket, and so loses output that arrives with the headers.
    url = api_url(engine, f"exec/{exec_id}/start")
    with engine.post(url, json={"Detach": False, "Tty": False}, stream=True, timeout=None) as response:
        require_success(response)
        while len(header := response.raw.read(FRAME_HEADER.size)) == FRAME_HEADER.size:
            output = (output + response.raw.read(*FRAME_HEADER.unpack(header)))[-OUTPUT_LIMIT:]
    while (state := engine.exec_inspect(exec_id))["Running"]:
        time.sleep(EXIT_POLL_SECONDS)
    if state["ExitCode"] is None:
        raise DriverError("the engine gave no exit status for the command")
    return ExecResult(state["ExitCode"], output)
