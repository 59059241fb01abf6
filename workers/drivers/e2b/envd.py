"""Runs a command through envd, the agent inside each sandbox of an E2B server."""

import json
from base64 import b64encode
from collections.abc import Iterable

import httpx
from pydantic import BaseModel, ConfigDict, Field

from workers.drivers.contract import OUTPUT_LIMIT, DriverError, ExecResult
from workers.drivers.e2b.client import Client, Server
from workers.drivers.e2b.exit_status import exit_status
from workers.drivers.e2b.frames import END_OF_STREAM, frame, read_frames
from workers.drivers.e2b.options import E2bOptions
from workers.drivers.e2b.replies import HIDDEN_KEY, Fault, Sandbox, message_in, parse, quoted, refusal

PORT = 49983
# Before 0.4, envd has no default user and must be told one.
_VERSIONS_WITHOUT_DEFAULT_USER = ("0.0.", "0.1.", "0.2.", "0.3.")
# Keeps proxies from closing the stream of a silent command.
KEEPALIVE_SECONDS = 50
LONGEST_DNS_LABEL = 63


class _Output(BaseModel):
    model_config = ConfigDict(val_json_bytes="base64")

    stdout: bytes = b""
    stderr: bytes = b""


class _End(BaseModel):
    exit_code: int = Field(0, alias="exitCode", ge=-(2**31), lt=2**31)
    """A zero is absent on the wire."""
    status: str = ""


class _Event(BaseModel):
    data: _Output | None = None
    end: _End | None = None


class _Message(BaseModel):
    event: _Event | None = None
    error: Fault | None = None


class Envd:
    def __init__(self, options: E2bOptions, client: Client) -> None:
        self._options = options
        self._client = client
        self._key = options.api_key.get_secret_value()
        self.shared_server = Server(options.sandbox_url or options.api_url, "the sandbox's address")

    def server_of(self, sandbox: Sandbox) -> Server:
        if self._options.sandbox_url or not sandbox.domain:
            return self.shared_server
        if len(label := f"{PORT}-{sandbox.id}") > LONGEST_DNS_LABEL:
            raise DriverError("the sandbox's ID is too long for a host name: set sandbox_url")
        api = httpx.URL(self._options.api_url)
        url = httpx.URL(scheme=api.scheme, host=f"{label}.{sandbox.domain}", port=api.port)
        return Server(str(url), self.shared_server.title)

    def run(self, sandbox: Sandbox, command: str, owner: str) -> ExecResult:
        # Not the SDK's login shell, whose profile would be timed and which an image may lack.
        start = {"process": {"cmd": "/bin/sh", "args": ["-c", command]}, "stdin": False}
        server = self.server_of(sandbox)
        with self._client.request(
            server,
            "POST",
            "/process.Process/Start",
            _headers(sandbox),
            frame(json.dumps(start).encode()),
            seconds=self._options.lifetime_seconds,
            owner=owner,
        ) as reply:
            if reply.status == 200:
                return read_result(reply.chunks, self._key)
            words = message_in(reply.read())
        meaning = {
            401: "the sandbox did not accept its access token",
            404: "the sandbox is gone, or sandbox_url does not lead to it",
            410: "the sandbox is paused or has expired",
        }.get(reply.status)
        if meaning:
            raise DriverError(f"{meaning} (HTTP {reply.status}){quoted(words, self._key)}")
        raise refusal(server.title, reply.status, words, self._key)


def _headers(sandbox: Sandbox) -> dict[str, str]:
    headers = {
        "Content-Type": "application/connect+json",
        "Connect-Protocol-Version": "1",
        "Keepalive-Ping-Interval": str(KEEPALIVE_SECONDS),
        "E2b-Sandbox-Id": sandbox.id,
        "E2b-Sandbox-Port": str(PORT),
    }
    if sandbox.token:
        headers["X-Access-Token"] = sandbox.token
    if sandbox.envd_version.startswith(_VERSIONS_WITHOUT_DEFAULT_USER):
        headers["Authorization"] = f"Basic {b64encode(b'user:').decode()}"
    return headers


def read_result(chunks: Iterable[bytes], key: str) -> ExecResult:
    output = b""
    exit_code = None
    for flags, payload in read_frames(chunks):
        message = parse(_Message, payload)
        if flags == END_OF_STREAM and (fault := message.error):
            words = fault.message or str(fault.code)
            raise DriverError(f"the command's stream ended in an error{quoted(words, key)}")
        if message.event and (data := message.event.data):
            output += data.stdout + data.stderr
            if key:  # before the cut, which could leave half of it
                output = output.replace(key.encode(), HIDDEN_KEY.encode())
            output = output[-OUTPUT_LIMIT:]
        if message.event and message.event.end:
            exit_code = exit_status(message.event.end.exit_code, message.event.end.status)
    if exit_code is None:
        raise DriverError("the command's stream ended without an exit status")
    return ExecResult(exit_code, output)
