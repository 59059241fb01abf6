"""Runs a command in a container, and reads what a container's processes hold."""

import struct
import time
from contextlib import suppress
from pathlib import Path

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


def container_memory(container_id: str) -> int | None:
    """The proportional set size of its processes and of the shim or monitor that serves it.

    None where this host cannot see them: an engine in a VM, or processes that are another user's.
    """
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            try:
                if any(
                    container_id.encode() in (process / name).read_bytes() for name in ("cmdline", "cgroup")
                ):
                    lines = (process / "smaps_rollup").read_text().splitlines()
                    total += sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))
            except PermissionError:
                return None
    return total or None
