"""The one place where time is read. Every backend is timed by this code.

Trials are coroutines on one event loop, and each holds a thread only while a call of its own is open.
The clock is read on that thread, which keeps the hand-over between threads out of every timing.
"""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from workers.probes.timing.causes import DeadlinePassed, starting_threads
from workers.probes.timing.garbage import collector_paused
from workers.probes.timing.halt import Halt, Halted

T = TypeVar("T")
Call = Callable[[], Any]

now_ns = time.perf_counter_ns
# Time for calls that are due together to reach their threads, which then sleep until the very moment.
LEAD_NS = 10_000_000
LEAD_NS_PER_CALL = 200_000


def lead_ns(calls: int) -> int:
    return LEAD_NS + LEAD_NS_PER_CALL * calls


@dataclass(slots=True)
class Timing:
    """One or more calls made back to back."""

    started_ns: int
    ended_ns: list[int] = field(default_factory=list)
    """One for each call that returned, then one for the call that failed."""
    value: Any = None
    """What the last call returned."""
    error: Exception | None = None


class Reading(asyncio.Future[Timing]):
    """Await it for the timing, which holds any failure. At their deadline the calls are left behind."""

    def __init__(self, deadline_seconds: float, calls: tuple[Call, ...], at_ns: int) -> None:
        super().__init__()
        self.is_open = True
        """Its thread is still in the calls, perhaps long after the deadline."""
        self._calls, self._at_ns = calls, at_ns
        self._timing = Timing(at_ns or now_ns())
        patience = deadline_seconds + (max(0, at_ns - now_ns()) / 1e9 if at_ns else 0)
        self._alarm = self.get_loop().call_later(patience, self._give_up, deadline_seconds)

    def take(self, halt: Halt) -> None:
        """On the thread that is to block. Every timing of every backend is taken here."""
        if self._at_ns:
            time.sleep(max(0, self._at_ns - now_ns()) / 1e9)
        if halt.pulled or self.done():
            return
        timing, calls = self._timing, self._calls
        ended = timing.ended_ns.append
        timing.started_ns = now_ns()
        try:
            for call in calls:
                timing.value = call()
                ended(now_ns())
        except Exception as error:
            ended(now_ns())
            timing.error = error

    def answer(self) -> None:
        self._alarm.cancel()
        if self._timing.ended_ns and not self.done():
            self.set_result(self._timing)

    def _give_up(self, seconds: float) -> None:
        if not self.done():
            self.set_result(Timing(self._timing.started_ns, [now_ns()], error=DeadlinePassed(seconds)))


Inbox = SimpleQueue[Reading | None]


class Stopwatch:
    """Its threads have no limit: a call that waited for one would not be the load that was asked for."""

    def __init__(self, halt: Halt) -> None:
        self.wall_offset_ns = time.time_ns() - now_ns()
        """Turns its time into the date."""
        self._halt = halt
        self._idle: list[Inbox] = []
        self._all: list[Inbox] = []

    def run(self, work: Callable[[], Awaitable[T]]) -> T:
        """Once. All timing happens within `work`. A halt cancels it, and raises `Halted`."""
        try:
            # The event loop starts threads of its own, besides ours.
            with starting_threads(), collector_paused() as self.collect_if_grown:
                return asyncio.run(self._until_halted(work))
        except asyncio.CancelledError:
            raise Halted from None
        finally:
            for inbox in self._all:
                inbox.put(None)

    def time(self, deadline_seconds: float, *calls: Call, at_ns: int = 0) -> Reading:
        """Make the calls, at once or at `at_ns`."""
        inbox = self._idle.pop() if self._idle else self._new_thread()
        inbox.put(reading := Reading(deadline_seconds, calls, at_ns))
        return reading

    def keep_ready(self, threads: int) -> None:
        """So that calls that are due together need not wait while their threads start."""
        while len(self._idle) < threads:
            self._idle.append(self._new_thread())

    async def _until_halted(self, work: Callable[[], Awaitable[T]]) -> T:
        task = asyncio.current_task()
        assert task
        with self._halt.waking(partial(_call_on_loop, task.get_loop(), task.cancel)):
            return await work()

    def _new_thread(self) -> Inbox:
        inbox = Inbox()
        threading.Thread(target=self._serve, args=(inbox,), daemon=True).start()
        self._all.append(inbox)
        return inbox

    def _serve(self, inbox: Inbox) -> None:
        while reading := inbox.get():
            reading.take(self._halt)
            reading.is_open = False
            self._idle.append(inbox)
            _call_on_loop(reading.get_loop(), reading.answer)


def _call_on_loop(loop: asyncio.AbstractEventLoop, call: Call) -> None:
    with suppress(RuntimeError):  # the loop has ended without it
        loop.call_soon_threadsafe(call)
