"""What the test E2B server does with each request. It shares no code with the driver that it tests."""

import json
import os
import re
import secrets
import selectors
import shutil
import signal
import subprocess
import threading
import uuid
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import parse_qsl

SIZE = {"cpuCount": 1, "memoryMB": 512, "diskSizeMB": 1024}


class Refusal(Exception):
    """Takes a status and a message."""


def envelope(message):
    """A Connect frame. A message with no event ends the stream."""
    data = json.dumps(message).encode()
    return bytes([0 if "event" in message else 2]) + len(data).to_bytes(4, "big") + data


def output_event(data, stream="stdout"):
    return {"event": {"data": {stream: b64encode(data).decode()}}}


@dataclass
class Sandbox:
    id: str
    template: str
    folder: Path
    metadata: dict
    lifetime: int
    state: str = "running"
    token: str = field(default_factory=secrets.token_hex)
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    processes: list = field(default_factory=list)

    def signal(self, number):
        for process in self.processes:
            if process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, number)


class Sandboxes:
    def __init__(self, folder, template, faults):
        self.live = {}
        self.snapshots = {}
        self.templates = {template}
        self.domain = None
        self.envd_version = "0.5.0"
        self.page_size = 100
        self._folder = folder
        self._faults = faults
        self._lock = threading.Lock()

    def answer(self, request):
        """The status, the reply and perhaps headers."""
        if self._faults.older_paths and str(request) == "POST /v2/sandboxes":
            raise Refusal(405, "method not allowed")
        lacking = request.matches(self._faults.missing) or (
            self._faults.older_paths and request.matches("POST /v2/")
        )
        routes = {
            "GET /health": lambda request: (204, None),
            "GET (?:/v2)?/sandboxes": self._list,
            "POST (?:/v2)?/sandboxes": self._create,
            "POST /sandboxes-cold": self._create_cold,
            "GET /sandboxes/([^/]+)": lambda request, id: (200, self._detail(self._find(id))),
            "DELETE /sandboxes/([^/]+)": self._kill,
            "POST /sandboxes/([^/]+)/pause": self._pause,
            "POST (?:/v2)?/sandboxes/([^/]+)/connect": self._connect,
            "POST /sandboxes/([^/]+)/resume": self._connect,
            "POST /sandboxes/([^/]+)/fork": self._fork,
            "POST /sandboxes/([^/]+)/snapshots": self._snapshot,
            "GET /snapshots": self._list_snapshots,
            "DELETE /templates/(.+)": self._delete_snapshot,
        }
        for pattern, action in routes.items():
            if not lacking and (found := re.fullmatch(pattern, str(request))):
                with self._lock:
                    return action(request, *found.groups())
        raise Refusal(404, f"route not found: {request}")

    def run(self, request):
        """The messages of a command's stream."""
        with self._lock:
            sandbox = self._find(request.headers.get("e2b-sandbox-id"))
            if request.headers.get("e2b-sandbox-port") != "49983":
                raise Refusal(502, "nothing listens on that port")
            if request.headers.get("x-access-token") != sandbox.token:
                raise Refusal(401, "wrong access token")
            if sandbox.state == "paused":
                raise Refusal(410, "sandbox is paused")
            if self._faults.error_frame:
                return [
                    {"event": {"start": {"pid": 1}}},
                    {"error": {"code": "internal", "message": "envd died"}},
                ]
            if self._faults.flood:
                return iter(lambda: output_event(b"flood\n" * 5000), None)
            start = json.loads(request.body[5:])
            process = subprocess.Popen(
                [start["process"]["cmd"], *start["process"]["args"]],
                cwd=sandbox.folder,
                env={"PATH": os.defpath, "HOME": str(sandbox.folder)},
                stdin=subprocess.PIPE if start.get("stdin", True) else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
            sandbox.processes.append(process)
        return _events_of(process)

    def stop_commands(self):
        with self._lock:
            for sandbox in self.live.values():
                sandbox.signal(signal.SIGKILL)

    def _find(self, id):
        if id not in self.live:
            raise Refusal(404, f"sandbox {id} not found")
        return self.live[id]

    def _add(self, template, settings, files=None):
        id = str(uuid.uuid4())
        folder = self._folder / id
        if files:
            shutil.copytree(files, folder, symlinks=True)
        else:
            folder.mkdir()
        self.live[id] = Sandbox(
            id, template, folder, settings.get("metadata", {}), settings.get("timeout", 15)
        )
        return self._handle(self.live[id])

    def _identity(self, sandbox):
        return {
            "sandboxID": sandbox.id,
            "templateID": sandbox.template,
            "clientID": "",
            "envdVersion": self.envd_version,
        }

    def _handle(self, sandbox):
        return self._identity(sandbox) | {"envdAccessToken": sandbox.token, "domain": self.domain}

    def _detail(self, sandbox):
        ends = sandbox.started + timedelta(seconds=sandbox.lifetime)
        times = {"startedAt": sandbox.started.isoformat(), "endAt": ends.isoformat()}
        return self._identity(sandbox) | SIZE | times | {"state": sandbox.state, "metadata": sandbox.metadata}

    def _page(self, request, entries):
        start = int(request.query.get("nextToken", 0))
        end = start + self.page_size
        return 200, entries[start:end], {"x-next-token": end} if end < len(entries) else {}

    def _list(self, request):
        wanted = {} if self._faults.ignore_filters else dict(parse_qsl(request.query.get("metadata", "")))
        found = [each for each in self.live.values() if wanted.items() <= each.metadata.items()]
        if request.path == "/sandboxes":
            return 200, [self._detail(each) for each in found if each.state == "running"]
        states = request.query.get("state", "running,paused").split(",")
        return self._page(request, [self._detail(each) for each in found if each.state in states])

    def _create(self, request):
        if not (template := request.json.get("templateID")):
            raise Refusal(400, "missing field templateID")
        if template in self.snapshots:
            return 201, self._add(template, request.json, self._folder / template)
        if template not in self.templates:
            raise Refusal(400, f"template {template} not found")
        return 201, self._add(template, request.json)

    def _create_cold(self, request):
        if not (image := request.json.get("image")):
            raise Refusal(400, "missing field image")
        return 201, self._add(image, request.json)

    def _kill(self, request, id):
        self._find(id).signal(signal.SIGKILL)
        shutil.rmtree(self.live.pop(id).folder, ignore_errors=True)
        return 204, None

    def _pause(self, request, id):
        if (sandbox := self._find(id)).state == "paused":
            raise Refusal(409, "sandbox is already paused")
        sandbox.signal(signal.SIGSTOP)
        sandbox.state = "paused"
        return 204, None

    def _connect(self, request, id):
        if (sandbox := self._find(id)).state == "running":
            return 200, self._handle(sandbox)
        sandbox.signal(signal.SIGCONT)
        sandbox.state, sandbox.token = "running", secrets.token_hex()
        return 201, self._handle(sandbox)

    def _fork(self, request, id):
        parent = self._find(id)
        if self._faults.fork_error:
            return 201, [{"error": {"code": 500, "message": "no memory left on the node"}}]
        settings = {"metadata": parent.metadata, "timeout": request.json.get("timeout", parent.lifetime)}
        children = range(request.json.get("count", 1))
        return 201, [{"sandbox": self._add(parent.template, settings, parent.folder)} for _ in children]

    def _snapshot(self, request, id):
        snapshot_id, now = str(uuid.uuid4()), datetime.now(UTC).isoformat()
        shutil.copytree(self._find(id).folder, self._folder / snapshot_id, symlinks=True)
        names = [request.json["name"]] if "name" in request.json else []
        info = {"snapshotID": snapshot_id, "names": names, "createdAt": now, "updatedAt": now, **SIZE}
        self.snapshots[snapshot_id] = (id, info)
        return 201, info

    def _list_snapshots(self, request):
        wanted = None if self._faults.ignore_filters else request.query.get("sandboxID")
        return self._page(
            request, [info for source, info in self.snapshots.values() if wanted in (None, source)]
        )

    def _delete_snapshot(self, request, id):
        if self.snapshots.pop(id, None):
            shutil.rmtree(self._folder / id)
        return 204, None


def _events_of(process):
    with process, selectors.DefaultSelector() as pipes:
        pipes.register(process.stdout, selectors.EVENT_READ, "stdout")
        pipes.register(process.stderr, selectors.EVENT_READ, "stderr")
        yield {"event": {"start": {"pid": process.pid}}}
        while pipes.get_map():
            for pipe, _ in pipes.select():
                if data := os.read(pipe.fd, 32 * 1024):
                    yield output_event(data, pipe.data)
                else:
                    pipes.unregister(pipe.fileobj)
    code = max(process.returncode, -1)
    # As Go words it.
    status = (
        f"exit status {code}" if code >= 0 else f"signal: {signal.strsignal(-process.returncode).lower()}"
    )
    # Protobuf's JSON leaves out whatever is zero or false.
    end = {"exitCode": code, "exited": code >= 0, "status": status}
    yield {"event": {"end": {key: value for key, value in end.items() if value}}}
    yield {}
