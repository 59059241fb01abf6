"""What the test E2B server does with each request. It shares no code with the driver that it tests.

`Sandboxes` has every route, the `/v2` ones of E2B's SDK 2.68 included. `e2b_dialects` has the real servers.
"""

import os
import re
import secrets
import shutil
import signal
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import parse_qsl

from tests.support.e2b_envd import events_of, output_event, start_process, uploaded_file, user_of

SIZE = {"cpuCount": 1, "memoryMB": 512, "diskSizeMB": 1024}


class Refusal(Exception):
    """Takes a status, and a message for the API's usual JSON or else the whole body as bytes."""


@dataclass
class Sandbox:
    id: str
    template: str
    folder: Path
    metadata: dict
    lifetime: int
    token: str | None
    state: str = "running"
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    processes: list = field(default_factory=list)

    def signal(self, number):
        for process in self.processes:
            if process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, number)


class Sandboxes:
    has_proxy = False
    """Whether commands go to a port of their own."""
    lacks = ""
    """A regex for routes that this kind of server never has."""
    domain = None
    envd_version = "0.5.0"
    page_size = 100
    users = ("root", "user")

    def __init__(self, folder, template, faults):
        self.live = {}
        self.snapshots = {}
        self.templates = {template}
        self._folder = folder
        self._faults = faults
        self._lock = threading.Lock()

    def wrong_key(self, key):
        return Refusal(401, f"invalid API key {key}")  # echoed, as careless servers do

    def answer(self, request):
        """The status, the reply and perhaps headers."""
        lacking = any(
            map(request.matches, (self.lacks, self._faults.missing, self._faults.older_paths and "POST /v2/"))
        )
        routes = {
            "GET /health": self._health,
            "GET (?:/v2)?/sandboxes": self._list,
            "POST (?:/v2)?/sandboxes": self._create,
            "POST /sandboxes-cold": self._create_cold,
            "GET /sandboxes/([^/]+)": lambda request, id: (200, self._detail(self._find(id))),
            "DELETE /sandboxes/([^/]+)": self._kill,
            "POST /sandboxes/([^/]+)/pause": self._pause,
            "POST (?:/v2)?/sandboxes/([^/]+)/connect": self._connect,
            "POST /sandboxes/([^/]+)/resume": self._resume,
            "POST /sandboxes/([^/]+)/fork": self._fork,
            "POST /sandboxes/([^/]+)/snapshots": self._snapshot,
            "GET /snapshots": self._list_snapshots,
            "DELETE /templates/(.+)": self._delete_snapshot,
        }
        for pattern, action in routes.items():
            if not lacking and (found := re.fullmatch(pattern, str(request))):
                with self._lock:
                    return action(request, *found.groups())
        raise self._no_route(request)

    def run(self, request):
        """The messages of a command's stream."""
        with self._lock:
            sandbox = self._admitted(request)
            if (user := user_of(request)) not in self.users:
                return [{"error": {"code": "unauthenticated", "message": f"invalid username: '{user}'"}}]
            if self._faults.error_frame:
                return [
                    {"event": {"start": {"pid": 1}}},
                    {"error": {"code": "internal", "message": "envd died"}},
                ]
            if self._faults.flood:
                return iter(lambda: output_event(b"flood\n" * 5000), None)
            sandbox.processes.append(process := start_process(request, sandbox.folder))
        return events_of(process)

    def move_file(self, request):
        """The status and reply of /files."""
        with self._lock:
            sandbox = self._admitted(request)
        if (user := request.query.get("username", "root")) not in self.users:
            raise Refusal(401, f"error looking up user '{user}'")
        if not (path := sandbox.folder / request.query["path"]).resolve().is_relative_to(sandbox.folder):
            raise Refusal(400, "a test's sandbox is only its folder")
        if request.method == "POST":
            path.write_bytes(uploaded_file(request))
            return 200, [{"path": str(path), "name": path.name, "type": "file"}]
        if not path.is_file():
            raise Refusal(404, f"path '{path}' does not exist")
        return 200, path.read_bytes()

    def stop_commands(self):
        with self._lock:
            for sandbox in self.live.values():
                sandbox.signal(signal.SIGKILL)

    def _admitted(self, request):
        sandbox = self._route(request)
        if sandbox.token and request.headers.get("x-access-token") != sandbox.token:
            raise Refusal(401, "wrong access token")
        return sandbox

    def _no_route(self, request):
        if str(request) == "POST /v2/sandboxes":
            return Refusal(405, b"")
        return Refusal(404, f"route not found: {request}")

    def _no_sandbox(self, id):
        return Refusal(404, f"sandbox {id} not found")

    def _no_template(self, template):
        return Refusal(400, f"template {template} not found")

    def _no_field(self, name):
        return Refusal(400, f"missing field {name}")

    def _new_id(self):
        return str(uuid.uuid4())

    def _new_token(self, settings):
        return secrets.token_hex()

    def _route(self, request):
        """The running sandbox that a command is for."""
        if request.headers.get("e2b-sandbox-port") != "49983":
            raise Refusal(502, "nothing listens on that port")
        if (sandbox := self._find(request.headers.get("e2b-sandbox-id"))).state == "paused":
            raise Refusal(410, "sandbox is paused")
        return sandbox

    def _find(self, id):
        if id not in self.live:
            raise self._no_sandbox(id)
        return self.live[id]

    def _add(self, template, settings, files=None):
        id = self._new_id()
        folder = self._folder / id
        if files:
            shutil.copytree(files, folder, symlinks=True)
        else:
            folder.mkdir()
        metadata, lifetime = settings.get("metadata", {}), settings.get("timeout", 15)
        self.live[id] = Sandbox(id, template, folder, metadata, lifetime, self._new_token(settings))
        return self._handle(self.live[id])

    def _identity(self, sandbox):
        return {
            "sandboxID": sandbox.id,
            "templateID": sandbox.template,
            "clientID": "",
            "envdVersion": self.envd_version,
        }

    def _handle(self, sandbox):
        token = {"envdAccessToken": sandbox.token} if sandbox.token else {}
        return self._identity(sandbox) | token | {"domain": self.domain}

    def _detail(self, sandbox):
        ends = sandbox.started + timedelta(seconds=sandbox.lifetime)
        times = {"startedAt": sandbox.started.isoformat(), "endAt": ends.isoformat()}
        return self._identity(sandbox) | SIZE | times | {"state": sandbox.state, "metadata": sandbox.metadata}

    def _health(self, request):
        return 204, None

    def _page(self, request, entries):
        start = int(request.query.get("nextToken", "0==").removesuffix("=="))  # real ones are padded too
        end = start + self.page_size
        return 200, entries[start:end], {"x-next-token": f"{end}=="} if end < len(entries) else {}

    def _states(self, asked):
        """Those that a list's `state` selects."""
        if asked not in ("running", "paused"):
            raise Refusal(400, f"Failed to deserialize query string: unknown variant `{asked}`".encode())
        return [asked]

    def _list(self, request):
        wanted = {} if self._faults.ignore_filters else dict(parse_qsl(request.query.get("metadata", "")))
        found = [each for each in self.live.values() if wanted.items() <= each.metadata.items()]
        if request.path == "/sandboxes":
            return 200, [self._detail(each) for each in found if each.state == "running"]
        states = self._states(request.query["state"]) if "state" in request.query else ["running", "paused"]
        return self._page(request, [self._detail(each) for each in found if each.state in states])

    def _create(self, request):
        if not (template := request.json.get("templateID")):
            raise self._no_field("templateID")
        if template in self.snapshots:
            return 201, self._add(template, request.json, self._folder / template)
        if template not in self.templates:
            raise self._no_template(template)
        return 201, self._add(template, request.json)

    def _create_cold(self, request):
        if not (image := request.json.get("image")):
            raise self._no_field("image")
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
        sandbox.state, sandbox.token = "running", sandbox.token and secrets.token_hex()
        return 201, self._handle(sandbox)

    def _resume(self, request, id):
        if self._find(id).state == "running":
            raise Refusal(409, f"Sandbox {id} is already running")
        return 201, self._connect(request, id)[1]

    def _fork(self, request, id):
        parent = self._find(id)
        if self._faults.fork_error:
            return 201, [{"error": {"code": 500, "message": "no memory left on the node"}}]
        settings = {"metadata": parent.metadata, "secure": bool(parent.token), **request.json}
        children = range(request.json.get("count", 1))
        return 201, [{"sandbox": self._add(parent.template, settings, parent.folder)} for _ in children]

    def _describe_snapshot(self, name):
        now = datetime.now(UTC).isoformat()
        return {"snapshotID": self._new_id(), "names": [name], "createdAt": now, "updatedAt": now, **SIZE}

    def _snapshot(self, request, id):
        info = self._describe_snapshot(request.json["name"])
        shutil.copytree(self._find(id).folder, self._folder / info["snapshotID"], symlinks=True)
        self.snapshots[info["snapshotID"]] = (id, info)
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
