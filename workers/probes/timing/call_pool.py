"""The stopwatch of trials that overlap. Each holds a thread only while a call of its own is open."""

import asyncio
import threading
from contextlib import suppress
from queue import SimpleQueue

from workers.probes.backend.probed import starting_threads
from workers.probes.timing.stopwatch import Call, DeadlinePassed, Timing, make_calls, now_ns


class OpenCall:
    def __init__(self, calls: tuple[Call, ...], at_ns: int) -> None:
        self.calls, self.at_ns = calls, at_ns
        self.timing = Timing(at_ns or now_ns())
        self.answered = asyncio.get_running_loop().create_future()
        self.is_open = True

    async def result(self, deadline_seconds: float) -> Timing:
        """At its deadline the call is left behind, and stays open."""
        try:
            async with asyncio.timeout(deadline_seconds + max(0, self.at_ns - now_ns()) / 1e9):
                await self.answered
        except TimeoutError:
            return Timing(self.timing.started_ns, [now_ns()], error=DeadlinePassed(deadline_seconds))
        return self.timing

    def answer(self) -> None:
        if not self.answered.done():
            self.answered.set_result(None)


Inbox = SimpleQueue[OpenCall | None]


class CallPool:
    """It has no limit, since a call that waited for a thread would not be the load that was asked for."""

    def __init__(self) -> None:
        self._idle: list[Inbox] = []
        self._all: list[Inbox] = []

    def begin(self, *calls: Call, at_ns: int = 0) -> OpenCall:
        """Make the calls, at once or at `at_ns`. Raises `OutOfThreads`."""
        inbox = self._idle.pop() if self._idle else self._new_thread()
        inbox.put(call := OpenCall(calls, at_ns))
        return call

    def keep_ready(self, threads: int) -> None:
        """So that calls that are due together need not wait while their threads start."""
        while len(self._idle) < threads:
            self._idle.append(self._new_thread())

    def close(self) -> None:
        for inbox in self._all:
            inbox.put(None)

    def _new_thread(self) -> Inbox:
        inbox = Inbox()
        with starting_threads("so many calls"):
            threading.Thread(target=self._serve, args=(inbox,), daemon=True).start()
        self._all.append(inbox)
        return inbox

    def _serve(self, inbox: Inbox) -> None:
        while call := inbox.get():
            make_calls(call.timing, call.calls, call.at_ns, call.answered.cancelled)
            call.is_open = False
            self._idle.append(inbox)
            with suppress(RuntimeError):  # the window ended without this call
                call.answered.get_loop().call_soon_threadsafe(call.answer)
