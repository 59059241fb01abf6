"""HTTP for a server that may be slow, broken or hostile.

It is built on httpcore, the layer under httpx, which has no retries, redirects, cookies or decompression
and takes no proxy or credentials from the environment. The pool is ours because httpcore's looks through
every connection for every request under one lock, which a burst would measure.
"""

import socket
import ssl
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

import httpcore
import httpx

from workers.drivers.contract import DriverError, Site
from workers.drivers.e2b.connection import Connection
from workers.drivers.e2b.guard import Forbidden

# Far above any honest reply, and small enough for a whole burst to hold at once.
REPLY_LIMIT = 4 * 1024 * 1024
# Load balancers drop a connection after a minute of silence, some without saying so.
IDLE_SECONDS = 50
WARMING_SECONDS = 10
WARMING_THREADS = 16

# OpenSSL's codes for a chain that ends at a self-signed or missing certificate.
_UNKNOWN_ISSUER = (2, 18, 19, 20, 21)


@dataclass(frozen=True, slots=True)
class Server:
    url: str
    title: str
    """What errors call it. They are public, so they hold no address."""


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: httpx.Headers
    chunks: Iterator[bytes]

    def read(self) -> bytes:
        body = bytearray()
        for chunk in self.chunks:
            body += chunk
            if len(body) > REPLY_LIMIT:
                raise DriverError(f"the server's reply is larger than {REPLY_LIMIT >> 20} MiB")
        return bytes(body)


class Client:
    """A request never waits for a connection: with none idle, it opens its own."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._lock = threading.Lock()
        self._idle: defaultdict[str, list[Connection]] = defaultdict(list)
        self._owners: dict[Connection, str] = {}

    @contextmanager
    def request(
        self,
        server: Server,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: bytes | None,
        *,
        seconds: float,
        owner: str = "",
    ) -> Iterator[Reply]:
        """`seconds` covers the reading of the reply too. `interrupt(owner)` ends the request sooner."""
        url = httpx.URL(server.url + path)
        sent = {"Host": url.netloc.decode(), "User-Agent": "envtax", **headers}
        target = httpcore.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path)
        with (
            self._use(self._take_idle(server) or Connection(target.origin), server, seconds, owner) as http,
            http.stream(method, target, headers=list(sent.items()), content=body) as response,
        ):
            if 300 <= response.status < 400:
                raise DriverError(
                    f"{server.title} answered with a redirect (HTTP {response.status}), which envtax does not"
                    " follow: give the final address"
                )
            yield Reply(response.status, httpx.Headers(response.headers), response.iter_stream())

    def warm(self, server: Server) -> None:
        """Have a connection open for each sandbox of a burst, so that no timer holds a handshake."""
        with self._lock:
            idle = self._idle.pop(server.url, [])
        for connection in idle:
            if _is_usable(connection, IDLE_SECONDS / 2):  # it must last through the coming turn
                self._keep(server, connection)
            else:
                connection.close()
        missing = self._site.concurrency - len(self._idle[server.url])
        # A server that cannot be reached is for the trial to report.
        with ThreadPoolExecutor(WARMING_THREADS) as threads, suppress(DriverError):
            list(threads.map(self._open_spare, [server] * missing))

    def interrupt(self, owner: str) -> None:
        with self._lock:
            for connection, its_owner in self._owners.items():
                if its_owner == owner:
                    connection.interrupt()

    def disconnect(self, server: Server) -> None:
        with self._lock:
            for connection in self._idle.pop(server.url, []):
                connection.close()

    def close(self) -> None:
        with self._lock:
            for connection in self._owners:
                connection.interrupt()
            while self._idle:
                for connection in self._idle.popitem()[1]:
                    connection.close()

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        try:
            return httpx.create_ssl_context()
        except OSError:
            raise DriverError("SSL_CERT_FILE must name a readable file of PEM certificates") from None

    def _open_spare(self, server: Server) -> None:
        url = httpx.URL(server.url)
        origin = httpcore.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target="/").origin
        with self._use(Connection(origin), server, WARMING_SECONDS, owner=""):
            pass

    def _take_idle(self, server: Server) -> Connection | None:
        while True:
            with self._lock:
                if not (idle := self._idle.get(server.url)):
                    return None
                connection = idle.pop()
            if _is_usable(connection, IDLE_SECONDS):
                return connection
            connection.close()

    @contextmanager
    def _use(
        self, connection: Connection, server: Server, seconds: float, owner: str
    ) -> Iterator[httpcore.HTTP11Connection]:
        connection.deadline = time.monotonic() + seconds
        with self._lock:
            self._owners[connection] = owner
        reusable = False
        try:
            if not connection.opened:
                tls = self._tls if connection.origin.scheme == b"https" else None
                connection.open(self._site.reachable_networks, tls)
            yield connection.http
            reusable = not connection.http.is_closed()
        except (OSError, httpcore.ProtocolError, Forbidden) as error:
            # The library's own words can quote what was sent or received, and so the key.
            raise DriverError(f"{server.title} {_explain(error, connection, seconds)}") from None
        finally:
            with self._lock:
                del self._owners[connection]
            if reusable and not connection.interrupted:
                connection.idle_since = time.monotonic()
                self._keep(server, connection)
            else:
                connection.close()

    def _keep(self, server: Server, connection: Connection) -> None:
        with self._lock:
            if len(idle := self._idle[server.url]) < self._site.concurrency:
                idle.append(connection)
            else:
                connection.close()


def _is_usable(connection: Connection, idle_seconds: float) -> bool:
    return time.monotonic() - connection.idle_since < idle_seconds and connection.is_alive()


def _explain(error: Exception, connection: Connection, seconds: float) -> str:
    if connection.interrupted:
        return "had not answered when envtax stopped waiting"
    match error:
        case Forbidden():
            return f"was not contacted: {error}"
        case TimeoutError() if time.monotonic() < connection.deadline - 1:
            return "did not accept a connection in time: a firewall may be dropping it"
        case TimeoutError():
            return f"hangs: it gave no complete answer within {seconds:g} s"
        case socket.gaierror():
            return "has a host name that could not be resolved"
        case ConnectionRefusedError():
            return "refused the connection: nothing listens on that port"
        case ssl.SSLCertVerificationError():
            reason, _, _host = error.verify_message.partition(",")
            remedy = ". For a private certificate authority, set SSL_CERT_FILE on the measuring host"
            unknown_issuer = error.verify_code in _UNKNOWN_ISSUER
            return f"has a TLS certificate that is not trusted: {reason}{remedy if unknown_issuer else ''}"
        case ssl.SSLError():
            return "ended the TLS connection, or does not use TLS on that port"
        case OSError():
            return f"could not be reached: {error.strerror}"
    return "closed the connection before its reply was complete, or does not speak HTTP/1.1"
