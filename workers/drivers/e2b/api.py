"""The control side of the API of E2B, AgentENV and CubeSandbox. `owner` names whose call it is."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from workers.drivers.contract import DriverError, Unsupported
from workers.drivers.e2b import replies
from workers.drivers.e2b.client import Client, Server
from workers.drivers.e2b.options import E2bOptions
from workers.drivers.e2b.replies import ListedSandbox, Sandbox, Snapshot, parse

# Under the probe's 20 s for a check, so that people read our cause and not its bare deadline.
QUESTION_SECONDS = 15
# Nothing comes after a removal to interrupt it, so it needs a limit of its own.
REMOVAL_SECONDS = 120
# Of up to 100 entries each. A list with more is taken for one that never ends.
MOST_PAGES = 100

_NO_SUCH_ROUTE = (404, 405, 501)


@dataclass(frozen=True, slots=True)
class _Answer:
    status: int
    body: bytes
    next_token: str

    @property
    def words(self) -> str:
        return replies.message_in(self.body)


class E2bApi:
    def __init__(self, options: E2bOptions, client: Client) -> None:
        self.server = Server(options.api_url, "the server")
        self.create_path = "/v2/sandboxes"
        self.has_cold_start = False
        self.asks_for_network = False
        self._resume_path = "/v2/sandboxes/{}/connect"
        self._client = client
        self._key = options.api_key.get_secret_value()
        self._lifetime = options.lifetime_seconds

    def find_paths(self, metadata: dict[str, str]) -> None:
        """Asks with requests that cannot succeed: starts from nothing, and a resume of no sandbox."""
        is_older = self._lacks("/v2/sandboxes", metadata)
        self.create_path = "/sandboxes" if is_older else "/v2/sandboxes"
        self.has_cold_start = not self._lacks("/sandboxes-cold", metadata)
        # The reply must show that the sandbox was really paused. AgentENV, which alone has cold starts, shows
        # it only at /connect. CubeSandbox shows it only at /resume, and E2B at both.
        connect = list(dict.fromkeys([f"{self.create_path}/{{}}/connect", "/sandboxes/{}/connect"]))
        resume = ["/sandboxes/{}/resume"]
        paths = connect + resume if self.has_cold_start else resume + connect
        self._resume_path = next(filter(self._can_resume_at, paths), paths[0])

    def ping(self) -> None:
        self._send("GET", "/health")  # even a 404 is a round trip

    def start(self, template: str, metadata: dict[str, str], owner: str) -> Sandbox:
        request = {"templateID": template, **self._start_fields(self.create_path, metadata)}
        answer = self._send("POST", self.create_path, request, owner, self._lifetime)
        if answer.status >= 400 and replies.misses_template(answer.status, answer.words):
            said = replies.quoted(answer.words, self._key)
            raise DriverError(f"the server has no such template (HTTP {answer.status}){said}")
        return parse(Sandbox, self._body(answer))

    def start_cold(
        self, image: str, cpus: int, memory_mb: int, metadata: dict[str, str], owner: str
    ) -> Sandbox:
        request = {"image": image, "cpuCount": cpus, "memoryMB": memory_mb}
        request |= self._start_fields("/sandboxes-cold", metadata)
        return parse(
            Sandbox, self._body(self._send("POST", "/sandboxes-cold", request, owner, self._lifetime))
        )

    def pause(self, id: str, owner: str) -> None:
        self._act("pause", "/sandboxes/{}/pause", id, {}, owner)

    def resume(self, id: str, owner: str) -> Sandbox:
        answer = self._act("resume", self._resume_path, id, {"timeout": self._lifetime}, owner)
        if answer.status == 200 and self._resume_path.endswith("/connect"):
            raise DriverError("the sandbox was already running, so there was no resume to time")
        return parse(Sandbox, answer.body)

    def snapshot(self, id: str, name: str, owner: str) -> str:
        answer = self._act("snapshot", "/sandboxes/{}/snapshots", id, {"name": name}, owner)
        return parse(Snapshot, answer.body).id

    def fork(self, id: str, owner: str) -> Sandbox:
        answer = self._act("fork", "/sandboxes/{}/fork", id, {"count": 1, "timeout": self._lifetime}, owner)
        child = next(iter(parse(replies.Forks, answer.body).root), replies.Fork())
        if child.error or not child.sandbox:
            words = child.error.message if child.error else ""
            raise DriverError(f"the forked sandbox did not start{replies.quoted(words, self._key)}")
        return child.sandbox

    def kill(self, id: str, owner: str) -> None:
        self._require_gone(self._send("DELETE", f"/sandboxes/{id}", None, owner, REMOVAL_SECONDS))

    def delete_snapshot(self, id: str, owner: str) -> bool:
        """False if it has to stay for now: E2B keeps a snapshot while a sandbox from it exists."""
        answer = self._send("DELETE", f"/templates/{quote(id, safe='')}", None, owner, REMOVAL_SECONDS)
        if answer.status == 400 and "sandboxes using it" in answer.words:
            return False
        self._require_gone(answer)
        return True

    def sandboxes(self, metadata: dict[str, str]) -> Iterator[ListedSandbox]:
        """Running and paused ones that carry all of `metadata`."""
        query = {"metadata": urlencode(metadata)}
        # With no `state`, each server lists both. AgentENV refuses "running,paused".
        for path in ("/v2/sandboxes", "/sandboxes"):
            first = self._send("GET", f"{path}?{urlencode(query)}")
            if first.status not in _NO_SUCH_ROUTE:
                break
        else:
            raise DriverError(f"the server has no E2B API at api_url (HTTP {first.status})")
        for page in self._pages(path, query, first):
            # A server that ignored the filter must not get other people's sandboxes destroyed.
            for listed in parse(replies.Sandboxes, page).root:
                if metadata.items() <= (listed.metadata or {}).items():
                    yield listed

    def snapshots(self, name_prefix: str, sandbox_id: str = "") -> list[str]:
        query = {"sandboxID": sandbox_id} if sandbox_id else {}
        first = self._send("GET", f"/snapshots?{urlencode(query)}")
        if first.status in _NO_SUCH_ROUTE:
            return []
        return [
            snapshot.id
            for page in self._pages("/snapshots", query, first)
            for snapshot in parse(replies.Snapshots, page).root
            # E2B puts the team's name in front.
            if any(name.rpartition("/")[2].startswith(name_prefix) for name in snapshot.names)
        ]

    def _start_fields(self, path: str, metadata: dict[str, str]) -> dict[str, Any]:
        # By default a sandbox lives for 15 s, and AgentENV then keeps it paused for good.
        fields = {"timeout": self._lifetime, "autoPause": False, "metadata": metadata}
        if self.asks_for_network:
            fields["allowInternetAccess" if path == "/sandboxes-cold" else "allow_internet_access"] = True
        return fields if path.startswith("/v2/") else fields | {"secure": True}

    def _lacks(self, path: str, metadata: dict[str, str]) -> bool:
        answer = self._send("POST", path, self._start_fields(path, metadata))
        if answer.status == 201:  # it has a default template
            self.kill(parse(Sandbox, answer.body).id, owner="")
        return answer.status in _NO_SUCH_ROUTE

    def _can_resume_at(self, pattern: str) -> bool:
        path = pattern.format("envtaxnone")
        answer = self._send("POST", path, {"timeout": self._lifetime})
        # A route that exists says that it is the sandbox which does not.
        misses_sandbox = "sandbox" in answer.words.replace(path, "").lower()
        return answer.status not in _NO_SUCH_ROUTE or (answer.status == 404 and misses_sandbox)

    def _act(self, verb: str, pattern: str, id: str, request: dict[str, Any], owner: str) -> _Answer:
        answer = self._send("POST", pattern.format(id), request, owner, self._lifetime)
        if answer.status in _NO_SUCH_ROUTE:
            # Losing a sandbox is a failure, and must not pass for a missing feature.
            if answer.status == 404 and self._send("GET", f"/sandboxes/{id}", owner=owner).status == 404:
                raise DriverError(f"the sandbox was gone when asked to {verb} (HTTP 404)")
            raise Unsupported(f"the server has no endpoint to {verb} a sandbox (HTTP {answer.status})")
        self._body(answer)
        return answer

    def _require_gone(self, answer: _Answer) -> None:
        if answer.status != 404:
            self._body(answer)

    def _pages(self, path: str, query: dict[str, str], answer: _Answer) -> Iterator[bytes]:
        for _ in range(MOST_PAGES):
            yield self._body(answer)
            if not answer.next_token:
                return
            answer = self._send("GET", f"{path}?{urlencode(query | {'nextToken': answer.next_token})}")
        raise DriverError(f"the server's list goes on for more than {MOST_PAGES} pages")

    def _send(
        self, method: str, path: str, request: object = None, owner: str = "", seconds: float | None = None
    ) -> _Answer:
        headers = {"X-API-Key": self._key} if self._key else {}
        body = None
        if request is not None:
            headers["Content-Type"], body = "application/json", json.dumps(request).encode()
        with self._client.request(
            self.server, method, path, headers, body, seconds=seconds or QUESTION_SECONDS, owner=owner
        ) as reply:
            answer = _Answer(reply.status, reply.read(), reply.headers.get("x-next-token", ""))
        if answer.status in (401, 429):  # these say nothing of the route or the sandbox
            self._body(answer)
        return answer

    def _body(self, answer: _Answer) -> bytes:
        if not 200 <= answer.status < 300:
            raise replies.refusal(self.server.title, answer.status, answer.words, self._key)
        return answer.body
