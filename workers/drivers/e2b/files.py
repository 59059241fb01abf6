"""Moves a file through envd's /files."""

from pathlib import Path
from urllib.parse import urlencode

from urllib3 import encode_multipart_formdata

from workers.drivers.contract import DriverError, Unsupported
from workers.drivers.e2b.envd import Envd
from workers.drivers.e2b.replies import Sandbox, message_in

# So that a server cannot fill this host's disk. A suite asks for no file this large.
DOWNLOAD_LIMIT = 1024**3


def upload_file(envd: Envd, sandbox: Sandbox, source: Path, target: str, owner: str) -> None:
    # Every version of envd takes a form, and only newer ones a bare body.
    body, kind = encode_multipart_formdata({"file": (source.name, source.read_bytes())})
    with envd.request(sandbox, _route(envd, sandbox, target), owner, {"Content-Type": kind}, body) as reply:
        words = message_in(reply.read())
    if reply.status not in (200, 204):
        raise _refusal(envd, reply.status, words)


def download_file(envd: Envd, sandbox: Sandbox, source: str, target: Path, owner: str) -> None:
    with envd.request(sandbox, _route(envd, sandbox, source), owner, {}) as reply, target.open("wb") as file:
        if reply.status != 200:
            words = message_in(reply.read())
            if reply.status == 404 and source in words:
                raise DriverError(f"the sandbox has no file {source}")
            raise _refusal(envd, reply.status, words)
        for chunk in reply.chunks:
            file.write(chunk)
            if file.tell() > DOWNLOAD_LIMIT:
                raise DriverError(f"the file is larger than {DOWNLOAD_LIMIT >> 30} GiB")


def _route(envd: Envd, sandbox: Sandbox, path: str) -> str:
    user = envd.user_in(sandbox)
    return "/files?" + urlencode({"path": path} | ({"username": user} if user else {}))


def _refusal(envd: Envd, status: int, words: str) -> DriverError:
    if status in (404, 405, 501) and "sandbox" not in words.lower():
        return Unsupported(f"its sandboxes do not serve /files (HTTP {status})")
    return envd.refusal(status, words)
