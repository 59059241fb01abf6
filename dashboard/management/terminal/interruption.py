"""Turns Ctrl-C into a request to stop, so that sandboxes are removed before a command ends."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event
from typing import TypeVar

from workers.runs.host_lock import HostBusy

T = TypeVar("T")

RETRY_SECONDS = 0.5


@contextmanager
def stop_on_signal() -> Iterator[Event]:
    stop = Event()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    # Under nohup a hang-up is meant to be ignored.
    wanted = [each for each in numbers if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in wanted}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def when_free(attempt: Callable[[], T], stop: Event) -> T:
    """Try until no other run is in the way."""
    told = False
    while not stop.is_set():
        try:
            return attempt()
        except HostBusy as busy:
            # Held for a moment by a worker's checks, more often than by a run.
            if not stop.wait(RETRY_SECONDS) and not told:
                print(f"Waiting: {busy}.", file=sys.stderr)
                told = True
    raise KeyboardInterrupt
