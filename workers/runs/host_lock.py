"""Keeps two probes of one data folder from running at once, and so from timing each other."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

HOST_IN_USE = "another run is using this host"


class HostBusy(Exception):
    """Another run has this host, or a remote backend that this run needs."""


@contextmanager
def host_lock() -> Iterator[int]:
    """Yields the descriptor. A probe's process inherits it, and holds the lock until it has cleared up."""
    with (settings.ENVTAX_HOME / "host.lock").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HostBusy(HOST_IN_USE) from None
        yield file.fileno()
