"""Moves a file through envd's /files."""

from contextlib import AbstractContextManager
from pathlib import Path
from urllib.parse import urlencode

from urllib3 import encode_multipart_formdata

from workers.drivers.contract import DriverError, Unsupported
from workers.drivers.e2b.client import Client, Reply
from workers.drivers.e2b.envd import Envd
from workers.drivers.e2b.replies import Sandbox, message_in

# So that a server cannot fill this host's disk. A suite asks for no file this large.
DOWNLOAD_LIMIT = 1024**3


class Files:
    def __init__(self, envd: Envd, client: Client, seconds: float) -> None:
        self._envd, self._client, self._seconds = envd, client, seconds

    def upload(self, sandbox: Sandbox, source: Path, target: str, owner: str) -> None:
        # Every version of envd takes a form, and only newer ones a bare body.
        body, kind = encode_multipart_formdata({"file": (source.name, source.read_bytes())})
        with self._request(sandbox, "POST", target, owner, {"Content-Type": kind}, body) as reply:
            words = message_in(reply.read())
        if reply.status not in (200, 204):
            raise self._refusal(reply.status, words)

    def download(self, sandbox: Sandbox, source: str, target: Path, owner: str) -> None:
        with self._request(sandbox, "GET", source, owner, {}, None) as reply, target.open("wb") as file:
            if reply.status != 200:
                words = message_in(reply.read())
                if reply.status == 404 and source in words:
                    raise DriverError(f"the sandbox has no file {source}")
                raise self._refusal(reply.status, words)
            for chunk in reply.chunks:
                file.write(chunk)
                if file.tell() > DOWNLOAD_LIMIT:
                    raise DriverError(f"the file is larger than {DOWNLOAD_LIMIT >> 30} GiB")

    def _refusal(self, status: int, words: str) -> DriverError:
        if status in (404, 405, 501) and "sandbox" not in words.lower():
            return Unsupported(f"its sandboxes do not serve /files (HTTP {status})")
        return self._envd.refusal(status, words)

    def _request(
        self,
        sandbox: Sandbox,
        method: str,
        path: str,
        owner: str,
        headers: dict[str, str],
        body: bytes | None,
    ) -> AbstractContextManager[Reply]:
        user = self._envd.user_in(sandbox)
        query = urlencode({"path": path} | ({"username": user} if user else {}))
        return self._client.request(
            self._envd.server_of(sandbox),
            method,
            f"/files?{query}",
            headers | self._envd.headers(sandbox),
            body,
            seconds=self._seconds,
            owner=owner,
        )
