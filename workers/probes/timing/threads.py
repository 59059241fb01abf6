"""The threads on which drivers are called, so that a call that hangs can be left behind.

They have no limit, since a call that waited for one would not be the load that was asked for.
"""

import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeVar

from workers.probes.timing.causes import starting_threads

T = TypeVar("T")
Inbox = SimpleQueue[tuple[Callable[[], Any], Callable[[Any], object]] | None]

_idle: list[Inbox] = []
os.register_at_fork(after_in_child=_idle.clear)


def on_a_thread(job: Callable[[], T], then: Callable[[T], object]) -> None:
    """`then` gets the result once the thread is free again, so whoever it wakes need not start another."""
    (_take_idle() or _start()).put((job, then))


def keep_ready(threads: int) -> None:
    """So that calls that are due together need not wait while their threads start."""
    while len(_idle) < threads:
        _idle.append(_start())


def end_all_but_one() -> None:
    while len(_idle) > 1 and (inbox := _take_idle()):
        inbox.put(None)


def _take_idle() -> Inbox | None:
    try:
        return _idle.pop()
    except IndexError:
        return None


def _start() -> Inbox:
    inbox = Inbox()
    with starting_threads():
        threading.Thread(target=_serve, args=(inbox,), daemon=True).start()
    return inbox


def _serve(inbox: Inbox) -> None:
    while request := inbox.get():
        job, then = request
        result = job()
        _idle.append(inbox)
        then(result)
        del request, job, then, result  # or an idle thread would keep a driver and its output alive
