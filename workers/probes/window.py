"""One backend's turn under lasting load. It may take a day, so it keeps nothing of a trial that has ended."""

import asyncio
import secrets
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from measurements.samples import Sample
from workers.probes.backend import OutOfThreads, ProbedBackend
from workers.probes.call_pool import CallPool
from workers.probes.operation import Operation
from workers.probes.starting_line import LEAD_NS
from workers.probes.stopwatch import Halted, now_ns
from workers.probes.window_trial import Script, WindowTrial

# How often samples leave, and so the most that a killed run loses.
SEND_SECONDS = 0.25
# How often the names of removed sandboxes leave the journal, which is written anew for that.
JOURNAL_SECONDS = 10

Task = Coroutine[Any, Any, object]


@dataclass
class Turn:
    """What the run tells a window."""

    seed: int
    round: int
    image: str
    trial_numbers: Iterator[int]
    send: Callable[[list[Sample], int], None]
    """Takes samples, and how many trials are in flight. It blocks until they are stored."""
    host_busy: float | None = None
    warm_up_error: str = ""
    """Stands until a trial has succeeded."""


class Window:
    def __init__(self, backend: ProbedBackend, turn: Turn, deadline_seconds: float) -> None:
        self.backend, self.turn = backend, turn
        self.pool = CallPool()
        self.in_flight: set[WindowTrial] = set()
        self._deadline = deadline_seconds
        self._name_start = f"{backend.driver.site.prefix}{secrets.token_hex(4)}-"
        self._wall_offset_ns = time.time_ns() - now_ns()
        self._unsent: list[Sample] = []
        self._ended: list[WindowTrial] = []

    def run(self, load: Callable[["Window"], Task]) -> None:
        """Returns once `load`, and every task that it has spawned, has ended."""
        try:
            asyncio.run(self._serve(load))
        except ExceptionGroup as errors:
            error = errors.exceptions[0]
            if isinstance(error, RuntimeError):
                raise OutOfThreads("this host refused the threads for so many calls at once") from error
            raise error from None
        finally:
            self.pool.close()
            self.backend.removal.note_ended([*self._ended, *self.in_flight])
            if self.in_flight and not self.backend.halt.pulled:
                with suppress(Exception):  # what stays is in the journal, and is tried again at the end
                    self.backend.removal.sweep()
            if self._unsent:
                self.turn.send(self._unsent, 0)

    def trials_still_listed(self) -> list[int]:
        """Once it has run. Raises if the backend's list cannot be read."""
        listed = self.backend.removal.verify(lambda name: name.startswith(self._name_start))
        return sorted(int(name.removeprefix(self._name_start)) for name in listed)

    def spawn(self, task: Task) -> None:
        self._tasks.create_task(task)

    async def until(self, moment_ns: int) -> None:
        """Returns a little early. A start's thread sleeps the rest, more exactly than the event loop can."""
        await asyncio.sleep((moment_ns - LEAD_NS - now_ns()) / 1e9)

    async def trial(self, script: Script, batch: int | None = None) -> WindowTrial:
        turn, number = self.turn, next(self.turn.trial_numbers)
        shared: dict[str, Any] = {"trial": number, "round": turn.round, "image": turn.image, "batch": batch}
        samples_of = partial(self._samples_of, **shared, warm_up_error=turn.warm_up_error)
        name = f"{self._name_start}{number}"
        trial = WindowTrial(self.backend.driver, name, self.pool, self._deadline, samples_of, self._take)
        self.backend.removal.note_coming([name])
        self.in_flight.add(trial)
        await trial.live(script)
        self.in_flight.remove(trial)
        self._ended.append(trial)
        if not trial.failed:
            turn.warm_up_error = ""
        return trial

    def _samples_of(self, operation: Operation, **shared: Any) -> Iterable[Sample]:
        if "startup" in operation.metrics:
            operation.extra["host_busy"] = self.turn.host_busy
        return operation.samples(self._wall_offset_ns, **shared)

    def _take(self, samples: Iterable[Sample]) -> None:
        self._unsent += samples

    async def _serve(self, load: Callable[["Window"], Task]) -> None:
        async with asyncio.TaskGroup() as chores:
            working = chores.create_task(self._work(load))
            chores.create_task(self._keep_house(working))
            chores.create_task(self._watch_for_halt(working))

    async def _work(self, load: Callable[["Window"], Task]) -> None:
        try:
            async with asyncio.TaskGroup() as self._tasks:
                self.spawn(load(self))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _keep_house(self, working: asyncio.Task[None]) -> None:
        journaled_at = time.monotonic()
        while not working.done():
            await asyncio.wait([working], timeout=SEND_SECONDS)
            samples, self._unsent = self._unsent, []
            await asyncio.to_thread(self.turn.send, samples, len(self.in_flight))
            if time.monotonic() - journaled_at > JOURNAL_SECONDS:
                self.backend.removal.note_ended(self._ended)
                self._ended, journaled_at = [], time.monotonic()

    async def _watch_for_halt(self, working: asyncio.Task[None]) -> None:
        while not working.done():
            if self.backend.halt.pulled:
                raise Halted
            await asyncio.wait([working], timeout=SEND_SECONDS / 2)
