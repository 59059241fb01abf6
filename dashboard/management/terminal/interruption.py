"""Turns Ctrl-C into a request to stop, so that sandboxes are removed before a command ends."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event
from typing import TypeVar

from dashboard.management.terminal.loading import INTERRUPTED
from dashboard.presentation.wrapping import say
from workers.runs.host_lock import HostBusy

T = TypeVar("T")

RETRY_SECONDS = 0.5
# After a second Ctrl-C the command ends by then, whatever it waits for. Its helper processes end with it.
LAST_SECONDS = 8
STOPPING_NOW = "Stopping now. Any sandboxes that remain are removed the next time envtax measures."


@contextmanager
def stop_on_signal() -> Iterator[Event]:
    """A second Ctrl-C raises `KeyboardInterrupt`. Other signals often arrive twice, so they never do."""
    stop = Event()

    def on_signal(number: int, frame: object) -> None:
        is_second = stop.is_set()
        stop.set()
        if number == signal.SIGINT and is_second:
            signal.signal(number, signal.SIG_IGN)
            signal.signal(signal.SIGALRM, lambda *_: os._exit(INTERRUPTED))
            signal.alarm(LAST_SECONDS)
            _say_in_handler(STOPPING_NOW)
            raise KeyboardInterrupt
        if not is_second:
            _say_in_handler(
                "Stopping, and removing any sandboxes. Press Ctrl-C again to stop without waiting."
            )

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    # Under nohup a hang-up is meant to be ignored.
    wanted = [each for each in numbers if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN]
    before = {number: signal.signal(number, on_signal) for number in wanted}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def exit_on_next_ctrl_c(**_: object) -> None:
    """For a worker that is shutting down. Celery would wait for its run, however often it is asked."""

    def on_signal(*_: object) -> None:
        _say_in_handler(STOPPING_NOW)
        os._exit(INTERRUPTED)

    signal.signal(signal.SIGINT, on_signal)


def _say_in_handler(text: str) -> None:
    """A signal handler cannot use `print`, which the signal may have interrupted."""
    with suppress(OSError):
        os.write(2, f"\n{text}\n".encode())


def when_free(attempt: Callable[[], T], stop: Event) -> T:
    """Try until no other run is in the way."""
    told = False
    while not stop.is_set():
        try:
            return attempt()
        except HostBusy as busy:
            # Held for a moment by a worker's checks, more often than by a run.
            if not stop.wait(RETRY_SECONDS) and not told:
                say(f"Waiting: {busy}.")
                told = True
    raise KeyboardInterrupt
