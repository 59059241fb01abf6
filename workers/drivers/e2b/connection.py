"""One HTTP connection, made through the guard, which a deadline or another thread can always end."""

import socket
import ssl
import time
from contextlib import suppress

import httpcore

from workers.drivers.e2b.guard import checked_addresses

# For each of a host's addresses, so that a dead IPv6 route leaves time for IPv4.
CONNECT_SECONDS = 10


class Connection(httpcore.NetworkStream):
    def __init__(self, origin: httpcore.Origin) -> None:
        self.origin = origin
        self.http = httpcore.HTTP11Connection(origin, self)
        self.deadline = 0.0
        """For the whole exchange: a limit on each read would let a server drip bytes for ever."""
        self.idle_since = 0.0
        self.interrupted = False
        self._socket: socket.socket | None = None

    @property
    def opened(self) -> bool:
        return self._socket is not None

    def open(self, networks: tuple[str, ...] | None, tls: ssl.SSLContext | None) -> None:
        host = self.origin.host.decode()
        *others, last = checked_addresses(host, self.origin.port, networks)
        for address in others:
            with suppress(OSError):
                self._connect(address)
                break
        else:
            self._connect(last)
        if tls:
            secured = tls.wrap_socket(self._ready(), server_hostname=host, do_handshake_on_connect=False)
            self._socket = secured
            self._ready()
            secured.do_handshake()

    def is_alive(self) -> bool:
        """For an idle connection: whether the server has neither closed it nor spoken out of turn."""
        assert self._socket
        try:
            self._socket.settimeout(0)
            self._socket.recv(1)
        except OSError as error:
            return isinstance(error, BlockingIOError | ssl.SSLWantReadError)
        return False

    def interrupt(self) -> None:
        self.interrupted = True
        if self._socket:
            with suppress(OSError):
                # Not SSLSocket's own method, which would drop the encryption under a thread that is writing.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._ready().recv(max_bytes)

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if buffer:
            self._ready().sendall(buffer)

    def close(self) -> None:
        if self._socket:
            self._socket.close()

    def _connect(self, address: str) -> None:
        self.close()
        self._socket = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._ready(CONNECT_SECONDS).connect((address, self.origin.port))

    def _ready(self, at_most: float = float("inf")) -> socket.socket:
        assert self._socket
        if self.interrupted:
            raise ConnectionAbortedError
        if (seconds := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self._socket.settimeout(min(seconds, at_most))
        return self._socket
