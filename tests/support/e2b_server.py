"""An E2B server on loopback. Commands really run, each sandbox a folder.

    with E2bServer() as server:
        options = server.options()        # text, as `--set` and a form give it
        server.faults.rate_limit = True   # at any time; see Faults
        server.requests                   # everything received

For a wrong key or an unknown template, change the options: `server.options(template="other")`.
To have it behave as a real server does, give it a class of `e2b_dialects`: `E2bServer(dialect=AgentEnv)`.
"""

import json
import re
import secrets
import shutil
import socket
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from tests.support.e2b_dialects import DIALECTS
from tests.support.e2b_envd import envelope
from tests.support.e2b_sandboxes import Refusal, Sandboxes

pytest_plugins = ["tests.support.e2b_driving"]

EXEC = "/process.Process/Start"


@dataclass
class Faults:
    """`hang`, `drip`, `lose_reply` and `rate_limit` take True, or a regex for the start of "METHOD /path"."""

    hang: bool | str = False
    drip: bool | str = False
    """A reply's headers come a byte at a time, and never end."""
    lose_reply: bool | str = False
    """The work is done, and then the connection is closed."""
    rate_limit: bool | str = False
    older_paths: bool = False
    missing: str = ""
    """A regex for routes that the server lacks."""
    redirect: str = ""
    """The address to send every request on to."""
    error_frame: bool = False
    fork_error: bool = False
    flood: bool = False
    """A command's output never ends."""
    ignore_filters: bool = False
    canned: dict = field(default_factory=dict)
    """By regex, the status and bytes to answer with."""


@dataclass
class Request:
    method: str
    raw_path: str
    query: dict
    headers: dict
    body: bytes
    client_port: int
    status: int | None = None
    reply: object = None

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def path(self):
        return unquote(self.raw_path)

    @property
    def json(self):
        return json.loads(self.body or b"{}")

    def matches(self, switch):
        return switch is True or bool(switch and re.match(switch, str(self)))


class E2bServer:
    def __init__(self, tls=None, dialect=Sandboxes, **faults):
        self.key = f"e2b_{secrets.token_hex(20)}"
        self.template = "base"
        self.faults = Faults(**faults)
        self.requests = []
        self.connections = []
        self.stopping = threading.Event()
        self._tls = tls
        self._dialect = dialect
        self._listeners = []

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="envtax-e2b-"))
        self.sandboxes = self._dialect(self._folder, self.template, self.faults)
        self.port = self._listen()
        self.command_port = self._listen() if self.sandboxes.has_proxy else self.port
        self.url, self.command_url = self.address(self.port), self.address(self.command_port)
        return self

    def __exit__(self, *exception):
        self.stopping.set()
        for listener in self._listeners:
            listener.shutdown()
            listener.server_close()
        self.drop_connections()
        self.sandboxes.stop_commands()
        shutil.rmtree(self._folder, ignore_errors=True)

    def address(self, port, host="127.0.0.1"):
        return f"{'https' if self._tls else 'http'}://{host}:{port}"

    def options(self, **changes):
        proxy = {"sandbox_url": self.command_url} if self.sandboxes.has_proxy else {}
        return {"api_url": self.url, "api_key": self.key, "template": self.template, **proxy, **changes}

    def received(self, pattern):
        return [request for request in self.requests if request.matches(pattern)]

    def drop_connections(self):
        for connection in self.connections:
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def _listen(self):
        self._listeners.append(listener := _Listener(("127.0.0.1", 0), _Handler))
        listener.owner = self
        if self._tls:
            listener.socket = self._tls.wrap_socket(
                listener.socket, server_side=True, do_handshake_on_connect=False
            )
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        return listener.server_port


@pytest.fixture
def e2b_server(request):
    """Parametrize it indirectly with a key of `DIALECTS` for a real server's behaviour."""
    with E2bServer(dialect=DIALECTS[request.param] if hasattr(request, "param") else Sandboxes) as server:
        yield server


class _Listener(ThreadingHTTPServer):
    request_queue_size = 512

    def server_bind(self):
        # The parent class would look up this machine's name.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.owner.connections.append(self.connection)
        with suppress(OSError):  # the client went away
            super().handle()

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        server, url = self.server.owner, urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        query, port = dict(parse_qsl(url.query)), self.client_address[1]
        request = Request(self.command, url.path, query, headers, self._read_body(), port)
        server.requests.append(request)
        try:
            self._serve(server, request)
        except Refusal as refusal:
            status, message = refusal.args
            body = message if isinstance(message, bytes) else {"code": status, "message": message}
            self._reply(request, status, body)

    do_POST = do_DELETE = do_GET

    def _serve(self, server, request):
        faults = server.faults
        canned = [reply for pattern, reply in faults.canned.items() if request.matches(pattern)]
        if request.matches(faults.hang):
            server.stopping.wait()
        elif request.matches(faults.drip):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while not server.stopping.wait(0.02):
                self.wfile.write(b".")
        elif request.matches(faults.rate_limit):
            raise Refusal(429, "too many requests")
        elif faults.redirect:
            self._reply(request, 307, None, {"Location": faults.redirect + self.path})
        elif canned:
            self._reply(request, *canned[0])
        elif request.path == EXEC and self.server.server_port == server.command_port:
            self._stream(request, server.sandboxes.run(request))
        elif request.path == "/files" and self.server.server_port == server.command_port:
            self._reply(request, *server.sandboxes.move_file(request))
        elif self.server.server_port != server.port:
            raise Refusal(400, b"the proxy has no API")
        elif request.path not in ("/health", EXEC) and request.headers.get("x-api-key") != server.key:
            raise server.sandboxes.wrong_key(request.headers.get("x-api-key"))
        else:
            self._reply(request, *server.sandboxes.answer(request))

    def _read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _reply(self, request, status, reply, headers=None):
        if request.matches(self.server.owner.faults.lose_reply):
            raise ConnectionAbortedError
        request.status, request.reply = status, reply
        body = reply if isinstance(reply, bytes) else b"" if reply is None else json.dumps(reply).encode()
        self._begin(
            status, {"Content-Type": "application/json", "Content-Length": len(body), **(headers or {})}
        )
        self.wfile.write(body)

    def _stream(self, request, messages):
        request.status = 200
        self._begin(200, {"Content-Type": "application/connect+json", "Transfer-Encoding": "chunked"})
        for message in messages:
            data = envelope(message)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
