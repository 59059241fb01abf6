"""Gives a private engine a network namespace, which shares only some loopback ports with the host.

A virtual cable would add a route to the host, so the ports are relayed.
"""

import os
import random
import socket
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from workers.host import linux

LOOPBACK = "127.0.0.1"
RELAY_BYTES = 256 * 1024
BACKLOG = 1024
# Below those that Linux gives to outgoing connections, so that one that is free now stays free.
QUIET_PORTS = range(20_000, 32_000)


class Ports(NamedTuple):
    inward: Sequence[int] = ()
    """The engine listens on these, and the host can connect."""
    outward: Sequence[int] = ()
    """The host listens on these, and the engine can connect."""


def quiet_ports(count: int) -> list[int]:
    free: list[int] = []
    for port in random.SystemRandom().sample(QUIET_PORTS, 100 * count):
        if len(free) < count:
            with suppress(OSError), socket.create_server((LOOPBACK, port)):
                free.append(port)
    return free


def enter_own_network(ports: Ports) -> None:
    """The relays are threads of this process."""
    host = os.open("/proc/self/ns/net", os.O_RDONLY)
    relays: list[tuple[socket.socket, int | None]] = [(_listen(port), None) for port in ports.inward]
    linux.unshare(linux.CLONE_NEWNET)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    relays += [(_listen(port), host) for port in ports.outward]
    for relay in relays:
        threading.Thread(target=_accept, args=relay, daemon=True).start()


def _listen(port: int) -> socket.socket:
    return socket.create_server((LOOPBACK, port), backlog=BACKLOG)


def _accept(listener: socket.socket, other_side: int | None) -> None:
    if other_side is not None:
        linux.enter_network(other_side)  # and so do the threads that this one starts
    while True:
        threading.Thread(target=_relay, args=(listener.accept()[0],), daemon=True).start()


def _relay(client: socket.socket) -> None:
    with client, suppress(OSError), socket.create_connection(client.getsockname()) as server:
        for each in (client, server):
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        requests = threading.Thread(target=_copy, args=(client, server), daemon=True)
        requests.start()
        _copy(server, client)
        requests.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while piece := source.recv(RELAY_BYTES):
            sink.sendall(piece)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
