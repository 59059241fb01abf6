"""Runs a command through envd, the agent inside each sandbox of an E2B server."""

import json
import uuid
from base64 import b64encode
from collections.abc import Iterable
from contextlib import AbstractContextManager

import httpx
from pydantic import BaseModel, ConfigDict, Field

from workers.drivers.contract import OUTPUT_LIMIT, DriverError, ExecResult
from workers.drivers.e2b.api import QUESTION_SECONDS
from workers.drivers.e2b.client import Client, Reply, Server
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
_CONNECT_HEADERS = {
    "Content-Type": "application/connect+json",
    "Connect-Protocol-Version": "1",
    "Keepalive-Ping-Interval": str(KEEPALIVE_SECONDS),
}


class _Output(BaseModel):
    model_config = ConfigDict(val_json_bytes="base64")

    stdout: bytes = b""
    stderr: bytes = b""


class _End(BaseModel):
    # Protobuf's JSON allows `exit_code` too, and overlooking it would turn a failure into a success.
    model_config = ConfigDict(populate_by_name=True)

    exit_code: int = Field(0, alias="exitCode", ge=-(2**31), lt=2**31)
    """A zero is absent on the wire."""
    exited: bool = False
    status: str = ""
    error: str | None = None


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
        self._routes_by_host = False

    def find_routing(self) -> None:
        """Sends `sandbox_url` a command for no sandbox. A proxy that reads our headers says it is missing.

        CubeSandbox's reads only Host and answers 400. An ingress in front of it answers a plain 404.
        """
        if not self._options.sandbox_url:
            return
        # Every server takes this for a well-formed ID.
        nobody = Sandbox.model_validate({"sandboxID": uuid.uuid4().hex})
        with self._start(nobody, "true", "", QUESTION_SECONDS) as reply:
            misses_sandbox = "sandbox" in message_in(reply.read()).lower()
        self._routes_by_host = reply.status == 400 or (reply.status == 404 and not misses_sandbox)

    def server_of(self, sandbox: Sandbox) -> Server:
        if self._options.sandbox_url or not sandbox.domain:
            return self.shared_server
        return Server(str(_own_url(sandbox, self._options.api_url)), self.shared_server.title)

    def run(self, sandbox: Sandbox, command: str, owner: str) -> ExecResult:
        with self._start(sandbox, command, owner) as reply:
            if reply.status == 200:
                return read_result(reply.chunks, self._key)
            words = message_in(reply.read())
        raise self.refusal(reply.status, words)

    def refusal(self, status: int, words: str) -> DriverError:
        meaning = {
            401: "the sandbox did not accept its access token",
            404: "the sandbox is gone, or sandbox_url does not lead to it",
            410: "the sandbox is paused or has expired",
        }.get(status)
        if meaning:
            return DriverError(f"{meaning} (HTTP {status}){quoted(words, self._key)}")
        return refusal(self.shared_server.title, status, words, self._key)

    def _start(
        self, sandbox: Sandbox, command: str, owner: str, seconds: float | None = None
    ) -> AbstractContextManager[Reply]:
        # Not the SDK's login shell, whose profile would be timed and which an image may lack.
        start = {"process": {"cmd": "/bin/sh", "args": ["-c", command]}, "stdin": False}
        body = frame(json.dumps(start).encode())
        return self.request(sandbox, "/process.Process/Start", owner, _CONNECT_HEADERS, body, seconds)

    def request(
        self,
        sandbox: Sandbox,
        path: str,
        owner: str,
        headers: dict[str, str],
        body: bytes | None = None,
        seconds: float | None = None,
    ) -> AbstractContextManager[Reply]:
        """A POST if it has a body. By default it may take as long as a sandbox lives."""
        server, method = self.server_of(sandbox), "GET" if body is None else "POST"
        headers, seconds = headers | self._headers(sandbox), seconds or self._options.lifetime_seconds
        return self._client.request(server, method, path, headers, body, seconds=seconds, owner=owner)

    def user_in(self, sandbox: Sandbox) -> str:
        """Blank for the sandbox's default."""
        needs_user = sandbox.envd_version.startswith(_VERSIONS_WITHOUT_DEFAULT_USER)
        return self._options.run_as or ("user" if needs_user else "")

    def _headers(self, sandbox: Sandbox) -> dict[str, str]:
        headers = {"E2b-Sandbox-Id": sandbox.id, "E2b-Sandbox-Port": str(PORT)}
        if self._routes_by_host and sandbox.domain:
            # Only a header: the connection, the guard's check and the certificate are sandbox_url's.
            headers["Host"] = _own_url(sandbox, self._options.sandbox_url).netloc.decode()
        if sandbox.token:
            headers["X-Access-Token"] = sandbox.token
        if user := self.user_in(sandbox):
            headers["Authorization"] = f"Basic {b64encode(f'{user}:'.encode()).decode()}"
        return headers


def _own_url(sandbox: Sandbox, like: str) -> httpx.URL:
    """The sandbox's name under its domain, with the scheme and port of `like`."""
    if len(label := f"{PORT}-{sandbox.id}") > LONGEST_DNS_LABEL:
        raise DriverError(
            "the sandbox's ID is too long for a host name: set sandbox_url to a proxy that routes by headers"
        )
    url = httpx.URL(like)
    return httpx.URL(scheme=url.scheme, host=f"{label}.{sandbox.domain}", port=url.port)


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
        if message.event and (end := message.event.end):
            if end.error and not (end.exited or end.exit_code):
                raise DriverError(f"the command ended without an exit status{quoted(end.error, key)}")
            exit_code = exit_status(end.exit_code, end.status)
    if exit_code is None:
        raise DriverError("the command's stream ended without an exit status")
    return ExecResult(exit_code, output)
