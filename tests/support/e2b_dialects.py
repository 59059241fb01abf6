"""Where three real servers differ from `Sandboxes`, by a reading of their source. None has been run here.

Each class names a commit, and each comment the file of that commit that the behaviour below it is from.
"""

import re
import secrets
import uuid
from contextlib import suppress
from ipaddress import ip_address

from tests.support.e2b_sandboxes import Refusal, Sandboxes


def host_of(request):
    return request.headers["host"].partition(":")[0]


class _OptionalToken(Sandboxes):
    def _new_token(self, settings):
        return secrets.token_hex() if settings.get("secure") else None


class _Axum(Sandboxes):
    """The web framework refuses a body in plain text, before any handler sees it."""

    def _no_field(self, name):
        return Refusal(422, f"Failed to deserialize the JSON body: missing field `{name}`".encode())


class AgentEnv(_OptionalToken, _Axum):
    """github.com/kvcache-ai/AgentENV at e3dcc6a, as one node.

    src/api/generated/src/server/mod.rs has the routes. It reads a query without splitting at commas, so it
    knows no state "running,paused". src/api/impls/sandbox.rs gives a token only to a `secure` sandbox.
    """

    lacks = "POST /v2/"
    envd_version = "0.5.15"  # config/default.toml

    # src/api/impls/auth.rs
    def wrong_key(self, key):
        return Refusal(401, b"")

    # src/api/impls/pagination.rs: with no limit, everything is on one page.
    def _page(self, request, entries):
        return 200, entries

    # src/orchestrator/service.rs: pausing a paused sandbox succeeds, as does resuming a running one.
    def _pause(self, request, id):
        return (204, None) if self._find(id).state == "paused" else super()._pause(request, id)

    def _resume(self, request, id):
        return 201, self._connect(request, id)[1]

    # src/api/proxy.rs: by a name under its own domain, or else by headers. Its refusals are plain text.
    def _route(self, request):
        id = request.headers.get("e2b-sandbox-id", "")
        if self.domain and (named := re.fullmatch(rf"49983-(.+)\.{self.domain}", host_of(request))):
            id = named[1]
        try:
            sandbox = self.live.get(str(uuid.UUID(id)))
        except ValueError:
            raise Refusal(401, b"") from None  # auth.rs takes it for a request to the API, with no key
        if not sandbox:
            raise Refusal(404, b"sandbox not found")
        if sandbox.state == "paused":
            raise Refusal(410, b"sandbox is not proxyable in its current state")
        return sandbox


class E2b(_OptionalToken):
    """github.com/e2b-dev/infra at 54693ff35. Paths are under packages/.

    Its spec/openapi.yml has the routes. api/internal/handlers/sandbox_create.go gives a token only to a
    `secure` sandbox, and sandbox_resume.go beside it answers 409 for a running one.
    """

    has_proxy = True
    lacks = "POST /v2/|POST /sandboxes-cold"
    envd_version = "0.6.13"  # envd/pkg/version.go

    # auth/pkg/auth/internal/middleware/middleware.go
    def wrong_key(self, key):
        return Refusal(401, "Invalid API key")

    # api/main.go and api/internal/utils/error.go: a request is checked against the specification first.
    def _no_route(self, request):
        return Refusal(404, "validation error: no matching operation was found")

    def _no_field(self, name):
        return Refusal(400, f'validation error: property "{name}" is missing')

    def _states(self, asked):
        return asked.split(",")

    # api/internal/handlers/store.go
    def _health(self, request):
        return 200, b"Health check successful"

    # shared/pkg/id/id.go, and `ShortID` and `SandboxNotFoundMsg` in api/internal/utils
    def _new_id(self):
        return f"i{secrets.token_hex(10)}"

    def _no_sandbox(self, id):
        if not re.fullmatch("[a-z0-9]+(-[^-]*)?", id):
            return Refusal(400, "Invalid sandbox ID")
        return Refusal(404, f'Sandbox "{id}" doesn\'t exist')

    # api/internal/cache/templates/errors.go
    def _no_template(self, template):
        return Refusal(404, f"template '{template}' not found")

    # api/internal/handlers/snapshot_template_create.go: the ID is the name, with the team and a tag.
    def _describe_snapshot(self, name):
        return {"snapshotID": f"team/{name}:default", "names": [f"team/{name}"]}

    # api/internal/handlers/template_delete.go. The ID must be one segment of the path (api/main.go).
    def _delete_snapshot(self, request, id):
        if request.raw_path.count("/") > 2:
            raise self._no_route(request)
        if id not in self.snapshots:
            raise self._no_template(id)
        for sandbox in self.live.values():
            if sandbox.template == id:
                cause = f"there are {sandbox.state} sandboxes using it"
                raise Refusal(400, f"cannot delete template '{self._new_id()}' because {cause}")
        return super()._delete_snapshot(request, id)

    # shared/pkg/proxy/host.go: headers count only at an IP address, localhost or sandbox.DOMAIN.
    # handler.go and template/ beside it: a sandbox that is gone or paused is a 502.
    def _route(self, request):
        host = host_of(request)
        if host == "localhost" or host.startswith("sandbox.") or _is_an_ip_address(host):
            id = request.headers.get("e2b-sandbox-id", "")
        elif named := re.match(r"49983-([^-.]*).*\.", host):
            id = named[1]
        else:
            raise Refusal(400, b"Invalid host\n")
        if not re.fullmatch("[a-z0-9]+", id):
            raise Refusal(400, b"Invalid sandbox ID\n")
        if id not in self.live or self.live[id].state == "paused":
            raise Refusal(502, "The sandbox was not found")
        return self.live[id]


class CubeSandbox(_Axum):
    """github.com/TencentCloud/CubeSandbox at 99a09257. Bare paths are under CubeAPI/src/.

    routes.rs has the routes, with no fork and no body for an unknown one. CubeProxy takes the commands.
    """

    has_proxy = True
    lacks = "POST /v2/|POST /sandboxes-cold|POST .*/fork"
    domain = "cube.test"  # always named (services/sandboxes.rs); config/mod.rs has another default
    envd_version = "0.2.0"  # constants.rs: for a template whose real version was never recorded

    # middleware/auth.rs, when a key is configured
    def wrong_key(self, key):
        return Refusal(401, "Invalid API key or token")

    def _no_route(self, request):
        return Refusal(405 if str(request) == "POST /v2/sandboxes" else 404, b"")

    # handlers/health.rs
    def _health(self, request):
        return 200, {"status": "ok", "sandboxes": 0}

    def _new_id(self):
        return uuid.uuid4().hex

    # services/sandboxes.rs: no token, no pages of sandboxes, and an unknown state selects them all.
    def _new_token(self, settings):
        return None

    def _page(self, request, entries):
        return super()._page(request, entries) if request.path == "/snapshots" else (200, entries)

    def _states(self, asked):
        return [asked] if asked in ("running", "paused") else ["running", "paused"]

    # The same file turns "not found" (CubeMaster/pkg/service/httpservice/cube/sandbox_create.go) into 500.
    def _no_template(self, template):
        cause = "failed to get template param from store: template not found"
        return Refusal(500, f"CubeMaster returned error code 130404: {cause}")

    # handlers/sandboxes.rs: 200 whether or not it resumed the sandbox.
    def _connect(self, request, id):
        return 200, super()._connect(request, id)[1]

    # CubeMaster/pkg/service/sandbox/sandbox_resume_pause.go
    def _resume(self, request, id):
        if self._find(id).state == "running":
            raise Refusal(400, f"CubeMaster returned error code 130400: no pause snapshot for sandbox {id}")
        return super()._resume(request, id)

    # services/snapshots.rs
    def _describe_snapshot(self, name):
        return {"snapshotID": f"snap-{self._new_id()}", "names": [name], "status": "READY"}

    # CubeProxy/lua/rewrite_phase.lua reads nothing but Host. utils.lua beside it has the refusals.
    def _route(self, request):
        if not (named := re.match(r"(\d+)-([^.]+)", host_of(request))):
            raise Refusal(400, b'{"error":"bad request"}')
        if named[1] != "49983" or named[2] not in self.live:
            raise Refusal(404, b'{"error":"not found"}')
        if self.live[named[2]].state == "paused":
            raise Refusal(503, b'{"error":"service unavailable"}')
        return self.live[named[2]]


def _is_an_ip_address(host):
    with suppress(ValueError):
        return bool(ip_address(host))
    return False


DIALECTS = {"AgentENV": AgentEnv, "E2B": E2b, "CubeSandbox": CubeSandbox}
