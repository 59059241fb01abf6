"""The one place where time is read. Every backend is timed by this code."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Self, TypeVar

from measurements.errors import InputError
from workers.drivers.contract import AnyDriver, DriverError

T = TypeVar("T")
Call = Callable[[], Any]

now_ns = time.perf_counter_ns
# A driver only has to look up what it already knows.
NEWS_SECONDS = 0.5


class Halted(Exception):
    """The run was told to stop."""


class DeadlinePassed(DriverError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"no answer within the deadline of {seconds:.3g} s")


class Halt:
    """Wakes every waiting stopwatch when a run must stop. Safe to pull from any thread or a signal."""

    def __init__(self, hurry: "Halt | None" = None) -> None:
        self.hurry = hurry
        """Pulled to cut short the clean-up that follows this one."""
        self.pulled = False
        self.waiting: set[SimpleQueue[bool]] = set()

    def pull(self) -> None:
        self.pulled = True
        for replies in self.waiting.copy():
            replies.put(False)

    def sleep(self, seconds: float) -> None:
        """Raises `Halted` as soon as it is pulled."""
        woken = SimpleQueue[bool]()
        self.waiting.add(woken)
        with suppress(Empty):
            woken.get(timeout=0 if self.pulled else seconds)
        self.waiting.discard(woken)
        if self.pulled:
            raise Halted


@dataclass(slots=True)
class Timing:
    """One or more calls made back to back."""

    started_ns: int
    ended_ns: list[int] = field(default_factory=list)
    """One for each call that returned, then one for the call that failed."""
    value: Any = None
    """What the last call returned."""
    error: Exception | None = None


class Stopwatch:
    """Makes calls on a thread of its own, so that one that hangs can be left behind at its deadline.

    The clock is read on that thread, which keeps the hand-over between threads out of every timing.
    """

    def __init__(self, halt: Halt, deadline_seconds: float) -> None:
        self._halt = halt
        self._deadline = deadline_seconds
        self._requests: SimpleQueue[tuple[Timing, tuple[Call, ...], int] | None] = SimpleQueue()
        self._replies: SimpleQueue[bool] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self.stuck = False
        """A call was left behind, so this stopwatch can time nothing more."""

    def __enter__(self) -> Self:
        self._halt.waiting.add(self._replies)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._halt.waiting.discard(self._replies)
        self._requests.put(None)

    def time(self, *calls: Call, at_ns: int = 0) -> Timing:
        """Make the calls, at once or at `at_ns`. Their failure or lateness is in the timing, not raised."""
        assert not self.stuck
        if self._halt.pulled:
            raise Halted
        timing = Timing(at_ns or now_ns())
        patience = self._deadline + max(0, at_ns - now_ns()) / 1e9
        self._requests.put((timing, calls, at_ns))
        try:
            answered = self._replies.get(timeout=patience)
        except Empty:
            self.stuck = True
            return Timing(timing.started_ns, [now_ns()], error=DeadlinePassed(self._deadline))
        if not answered:
            self.stuck = True
            raise Halted
        return timing

    @property
    def has_open_call(self) -> bool:
        return self.stuck and self._thread.is_alive()

    def wait_for_stuck_call(self, seconds: float) -> None:
        self._requests.put(None)
        self._thread.join(seconds)

    def _serve(self) -> None:
        while request := self._requests.get():
            make_calls(*request, lambda: self._halt.pulled)
            self._replies.put(bool(request[0].ended_ns))


def make_calls(
    timing: Timing, calls: tuple[Call, ...], at_ns: int, is_called_off: Callable[[], bool]
) -> None:
    """On the thread that is to block. Every timing of every backend is taken here."""
    if at_ns:
        time.sleep(max(0, at_ns - now_ns()) / 1e9)
    if is_called_off():
        return
    ended = timing.ended_ns.append
    timing.started_ns = now_ns()
    try:
        for call in calls:
            timing.value = call()
            ended(now_ns())
    except Exception as error:
        ended(now_ns())
        timing.error = error


def untimed(call: Callable[[], T], halt: Halt, deadline_seconds: float) -> T:
    """A call that is no sample, yet must not hang the run or outlast a halt."""
    with Stopwatch(halt, deadline_seconds) as stopwatch:
        timing = stopwatch.time(call)
    if timing.error:
        raise timing.error
    value: T = timing.value
    return value


def cause_in(driver: AnyDriver, name: str, error: Exception) -> str:
    """As `cause_of`. After a deadline, it adds what the driver knows of the sandbox's call."""
    news = ""
    if isinstance(error, DeadlinePassed):
        with suppress(Exception):
            news = " ".join(untimed(partial(driver.why_waiting, name), Halt(), NEWS_SECONDS).split())
    return "; ".join(filter(None, [cause_of(error), news]))


def cause_of(error: Exception) -> str:
    """One line for people. A driver's own errors are already worded; others need their type."""
    text = " ".join(str(error).split())
    return (
        text
        if isinstance(error, DriverError | InputError)
        else f"{type(error).__name__}: {text}".removesuffix(": ")
    )
