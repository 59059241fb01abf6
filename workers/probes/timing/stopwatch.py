"""The one place where time is read. Every backend is timed by this code.

Trials are coroutines on one event loop, and each holds a thread only while a call of its own is open.
The clock is read on that thread, which keeps the hand-over between threads out of every timing.
"""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from workers.probes.timing import threads
from workers.probes.timing.causes import DeadlinePassed, starting_threads
from workers.probes.timing.event_loop import EventLoop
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


def _time(timing: Timing, calls: Iterator[Call]) -> None:
    """Every timing of every backend is taken here."""
    ended, value = timing.ended_ns.append, None
    timing.started_ns = now_ns()
    try:
        for call in calls:
            value = call()
            ended(now_ns())
    except Exception as error:
        ended(now_ns())
        timing.error = error
    timing.value = value


class Reading(asyncio.Future[Timing]):
    """Await it for the timing, which holds any failure. At their deadline the calls are left behind."""

    def __init__(self, loop: EventLoop, deadline_seconds: float, calls: tuple[Call, ...], at_ns: int) -> None:
        super().__init__(loop=loop)
        self.is_open = True
        """Its thread is still in the calls, perhaps long after the deadline."""
        self._calls, self._at_ns = calls, at_ns
        self._timing = Timing(at_ns or now_ns())
        patience = deadline_seconds + (max(0, at_ns - now_ns()) / 1e9 if at_ns else 0)
        self._alarm = loop.call_later(patience, self._give_up, deadline_seconds)

    def take(self, halt: Halt) -> Call:
        """On the thread that is to block. Returns what is left for the event loop to do."""
        if self._at_ns:
            time.sleep(max(0, self._at_ns - now_ns()) / 1e9)
        if not (halt.pulled or self.done()):
            _time(self._timing, iter(self._calls))
        self.is_open = False
        return self._answer

    def _answer(self) -> None:
        self._alarm.cancel()
        if self._timing.ended_ns and not self.done():
            self.set_result(self._timing)

    def _give_up(self, seconds: float) -> None:
        if not self.done():
            self.set_result(Timing(self._timing.started_ns, [now_ns()], error=DeadlinePassed(seconds)))


class Stopwatch:
    def __init__(self, halt: Halt) -> None:
        self.wall_offset_ns = time.time_ns() - now_ns()
        """Turns its time into the date."""
        self._halt = halt

    def run(self, work: Callable[[], Awaitable[T]]) -> T:
        """Once. All timing happens within `work`. A halt cancels it, and raises `Halted`."""
        self._loop = EventLoop()
        runner = asyncio.Runner(loop_factory=lambda: self._loop)
        try:
            # The event loop starts threads of its own, besides ours.
            with starting_threads(), collector_paused() as self.collect_if_grown, runner:
                return runner.get_loop().run_until_complete(self._until_halted(work))
        except asyncio.CancelledError:
            raise Halted from None
        finally:
            threads.end_all_but_one()

    def time(self, deadline_seconds: float, *calls: Call, at_ns: int = 0) -> Reading:
        """Make the calls, at once or at `at_ns`."""
        reading = Reading(self._loop, deadline_seconds, calls, at_ns)
        threads.on_a_thread(partial(reading.take, self._halt), then=self._loop.post)
        return reading

    async def _until_halted(self, work: Callable[[], Awaitable[T]]) -> T:
        task = asyncio.current_task()
        assert task
        with self._halt.waking(partial(self._loop.post, task.cancel)):
            return await work()


def median_ms(call: Call, times: int, halt: Halt, deadline_seconds: float) -> float:
    """Of a call that is no part of a trial, made again and again. It raises if the call does."""
    stopwatch = Stopwatch(halt)

    async def read_all() -> float:
        readings_ns = []
        for _ in range(times):
            timing = await stopwatch.time(deadline_seconds, call)
            if timing.error:
                raise timing.error
            readings_ns.append(timing.ended_ns[0] - timing.started_ns)
        return statistics.median(readings_ns) / 1e6

    return stopwatch.run(read_all)
