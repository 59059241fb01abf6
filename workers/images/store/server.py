"""The store's own process: the pull side of the OCI distribution API, one thread a connection."""

import json
import mmap
import os
import re
import resource
import socket
import socketserver
import sys
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, BinaryIO

from workers.images.blobs import DIGEST
from workers.images.library import Library
from workers.images.manifest import MANIFEST_TYPE
from workers.images.store.access import is_another_user, path_behind
from workers.images.store.limiter import Limiter
from workers.images.store.link import Link

_ROUTE = re.compile(r"/v2/(?P<name>.+)/(?P<kind>blobs|manifests)/(?P<reference>[^/]+)")
_RANGE = re.compile(r"bytes=(?:([0-9]{1,20})-([0-9]{0,20})|-([0-9]{1,20}))")
_TLS_HANDSHAKE = b"\x16"


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 4096  # a connection that finds the queue full is tried again only after a second
    _served_lock = threading.Lock()

    def __init__(self, order: str, library: Library, limiter: Limiter, counter: mmap.mmap) -> None:
        """`order` is a line from `Store`."""
        address, self.secret, self.for_any_user = json.loads(order)
        host, _, port = address.rpartition(":")
        super().__init__((host, int(port)), Handler)
        self.library = library
        self.limiter = limiter
        self._served = memoryview(counter).cast("Q")

    def count(self, size: int) -> None:
        with self._served_lock:
            self._served[0] += size


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # or a small response waits 40 ms for the client's acknowledgement

    def handle(self) -> None:
        ends = self.client_address, self.connection.getsockname()
        self._user_is_refused = not self.server.for_any_user and is_another_user(*ends)
        with suppress(ConnectionError):
            # Engines try TLS first, and use plain HTTP once they are answered in it.
            if self.connection.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE:
                self.rfile.read1()
                self.wfile.write(b"HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n")
            else:
                super().handle()

    def do_GET(self) -> None:
        ready = self.server.limiter.delay()
        asked = self.path.partition("?")[0]
        path = path_behind(self.server.secret, asked)
        if (path or asked) in ("/v2", "/v2/"):  # a client's greeting, which names no image and gets none
            return self._send_json(HTTPStatus.OK, {})
        if path is None:
            return self._send_error(HTTPStatus.FORBIDDEN, "DENIED", "the name lacks this run's secret")
        if self._user_is_refused:
            return self._send_error(HTTPStatus.FORBIDDEN, "DENIED", "only envtax's user and root may pull")
        route = _ROUTE.fullmatch(path)
        if not route:
            return self._send_unknown("NAME_UNKNOWN")
        is_manifest, digest = route["kind"] == "manifests", route["reference"]
        if is_manifest and digest == "latest" and (image := self.server.library.find(route["name"])):
            digest = image.digest
        if DIGEST.fullmatch(digest):
            with suppress(FileNotFoundError), self.server.library.blob_path(digest).open("rb", 0) as blob:
                content_type = MANIFEST_TYPE if is_manifest else "application/octet-stream"
                return self._send_blob(blob, digest, content_type, ready)
        return self._send_unknown("MANIFEST_UNKNOWN" if is_manifest else "BLOB_UNKNOWN")

    do_HEAD = do_GET

    def do_POST(self) -> None:
        self.close_connection = True  # the request's body is left unread
        self._send_error(HTTPStatus.METHOD_NOT_ALLOWED, "UNSUPPORTED", "the store is read-only")

    do_PUT = do_PATCH = do_DELETE = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        return

    def _send_blob(self, blob: BinaryIO, digest: str, content_type: str, ready: float) -> None:
        size = os.fstat(blob.fileno()).st_size
        headers = {"Content-Type": content_type, "Docker-Content-Digest": digest, "Accept-Ranges": "bytes"}
        status, wanted = HTTPStatus.PARTIAL_CONTENT, _requested_range(self.headers.get("Range", ""), size)
        if wanted is None:
            status, wanted = HTTPStatus.OK, range(size)
        elif wanted:
            headers["Content-Range"] = f"bytes {wanted[0]}-{wanted[-1]}/{size}"
        else:
            status, headers["Content-Range"] = HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE, f"bytes */{size}"
        self._send_head(status, len(wanted), headers)
        if self.command == "HEAD":
            return
        offset = wanted.start
        for length in self.server.limiter.slices(len(wanted), ready):
            self.server.count(length)  # first, so that a client never holds bytes that are not counted
            end = offset + length
            while offset < end:
                sent = os.sendfile(self.connection.fileno(), blob.fileno(), offset, end - offset)
                if not sent:
                    raise ConnectionAbortedError(f"{digest} was cut short")
                offset += sent

    def _send_unknown(self, code: str) -> None:
        self._send_error(HTTPStatus.NOT_FOUND, code, "not in the library")

    def _send_error(self, status: HTTPStatus, code: str, message: str) -> None:
        self._send_json(status, {"errors": [{"code": code, "message": message}]})

    def _send_json(self, status: HTTPStatus, document: object) -> None:
        body = json.dumps(document).encode()
        self._send_head(status, len(body), {"Content-Type": "application/json"})
        if self.command != "HEAD":
            self.wfile.write(body)

    def _send_head(self, status: HTTPStatus, length: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        self.send_header("Docker-Distribution-Api-Version", "registry/2.0")
        self.send_header("Content-Length", str(length))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


def _requested_range(header: str, size: int) -> range | None:
    """None means the whole blob, which is HTTP's answer to a range that a server does not understand."""
    match = _RANGE.fullmatch(header)
    if not match:
        return None
    first, last, suffix = match.groups()
    if suffix:
        return range(max(size - int(suffix), 0), size)
    return range(int(first), min(int(last) + 1, size) if last else size)


def main(library: str, link: str, counter_descriptor: str) -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError):  # macOS refuses its own hard limit
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    shared = Library(Path(library)), Limiter(Link.parse(link)), mmap.mmap(int(counter_descriptor), 0)
    with shared[0].in_use():
        for order in sys.stdin:  # ends when the parent closes the pipe, or dies
            try:
                server = Server(order, *shared)
            except OSError as error:
                print(error.strerror, flush=True)
            else:
                threading.Thread(target=server.serve_forever, daemon=True).start()
                print(server.server_address[1], flush=True)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
