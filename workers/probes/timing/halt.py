"""How a run is told to stop, and how it waits for a call that may hang."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from workers.probes.timing.causes import DeadlinePassed
from workers.probes.timing.mailbox import Mailbox
from workers.probes.timing.threads import on_a_thread

T = TypeVar("T")

REMINDER_SECONDS = 30


class Halted(Exception):
    """The run was told to stop."""


class Halt:
    """Wakes whatever waits for a backend when a run must stop. Safe to pull from any thread or a signal."""

    def __init__(self, hurry: "Halt | None" = None) -> None:
        self.hurry = hurry
        """Pulled to cut short the clean-up that follows this one."""
        self.pulled = False
        self._wakers: set[Callable[[], object]] = set()

    def pull(self) -> None:
        self.pulled = True
        for wake in self._wakers.copy():
            wake()

    @contextmanager
    def waking(self, wake: Callable[[], object]) -> Iterator[None]:
        """Calls `wake` if it is pulled during the block. Raises `Halted` if it has been already."""
        self._wakers.add(wake)
        try:
            if self.pulled:
                raise Halted
            yield
        finally:
            self._wakers.remove(wake)


def untimed(
    call: Callable[[], T], halt: Halt, deadline_seconds: float, remind: Callable[[], object] = lambda: None
) -> T:
    """A call between trials, which must not hang the run or outlast a halt. A long wait calls `remind`."""
    outcomes = Mailbox[tuple[T] | Exception]()

    def make_call() -> tuple[T] | Exception:
        try:
            return (call(),)
        except Exception as error:
            return error

    with halt.waking(partial(outcomes.put, Halted())):
        on_a_thread(make_call, then=outcomes.put)
        give_up_at = time.monotonic() + deadline_seconds
        while not (
            arrived := outcomes.take_all(min(max(0, give_up_at - time.monotonic()), REMINDER_SECONDS))
        ):
            if time.monotonic() >= give_up_at:
                raise DeadlinePassed(deadline_seconds)
            remind()
    outcome = arrived[0]
    if isinstance(outcome, Exception):
        raise outcome
    return outcome[0]
