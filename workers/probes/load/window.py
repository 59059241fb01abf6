"""One backend's turn under lasting load. It may take a day, so it keeps nothing of a trial that has ended."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any

from measurements.recorded.conditions import Check, Unverified
from measurements.samples import Sample
from workers.drivers.contract import DriverError
from workers.probes.backend.probed import ProbedBackend
from workers.probes.backend.removal import HOUSEKEEPING_SECONDS
from workers.probes.backend.unverified import with_more
from workers.probes.load.crew import Crew, Start
from workers.probes.timing.stopwatch import LEAD_NS, Stopwatch, lead_ns, now_ns
from workers.probes.timing.threads import keep_ready
from workers.probes.timing.trial import Script, Trial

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
    crew: Crew = field(default_factory=Crew)
    start: Start | None = None
    """Where several hosts share the window."""


class Window:
    def __init__(self, backend: ProbedBackend, turn: Turn, deadline_seconds: float) -> None:
        self.backend, self.turn = backend, turn
        self.stopwatch = Stopwatch(backend.halt)
        if turn.start:
            self.stopwatch.wall_offset_ns = turn.start.wall_offset_ns
        self.in_flight: set[Trial] = set()
        self._deadline = deadline_seconds
        self._name_start = f"{backend.driver.site.prefix}{secrets.token_hex(4)}-"
        self._unsent: list[Sample] = []
        self._ended: list[Trial] = []
        self._completed = 0
        self._unverified: tuple[Unverified, ...] = ()
        self._unverified_teardowns = "their window was cut short"

    def run(self, load: Callable[["Window"], Task]) -> None:
        """Returns once `load`, and every task that it has spawned, has ended."""
        try:
            self.stopwatch.run(partial(self._serve, load))
        finally:
            self.backend.removal.note_ended([*self._ended, *self.in_flight])
            if self.in_flight and not self.backend.halt.pulled:
                with suppress(Exception):  # what stays is in the journal, and is tried again at the end
                    self.backend.removal.sweep()
            if self._unsent:
                self.turn.send(self._unsent, 0)

    def verify(self) -> list[int]:
        """Once it has run. Returns the trials whose sandboxes are still listed."""
        listed, why_unknown = self.backend.removal.verify(lambda name: name.startswith(self._name_start))
        unsettled = self.backend.settle()
        self._unverified_teardowns = why_unknown or unsettled
        self._completed = max(0, self._completed - len(listed))
        return sorted(int(name.removeprefix(self._name_start)) for name in listed)

    @property
    def not_verified(self) -> list[Unverified]:
        teardowns = Unverified(check=Check.TEARDOWN, trials=self._completed, error=self._unverified_teardowns)
        return [*self._unverified, teardowns] if teardowns.error else [*self._unverified]

    def opens_ns(self) -> int:
        """Ask as the load begins."""
        return self.turn.start.at_ns if self.turn.start else now_ns() + LEAD_NS

    async def batch_starts(self, at_once: int, seconds: float) -> AsyncIterator[int]:
        """For `seconds`, a moment for each batch. Ask for the next once this host's last one has ended."""
        own, first = len(self.own(at_once)), self.turn.start
        keep_ready(own)
        if first is None:
            ends_ns = now_ns() + round(seconds * 1e9)
            yield now_ns() + lead_ns(own)
            while now_ns() < ends_ns:
                keep_ready(own)
                yield now_ns() + lead_ns(own)
            return
        start: Start | None = first
        batches = count(1)
        while start and start.wall_ns - first.wall_ns < seconds * 1e9:
            await self.until(start.at_ns - lead_ns(own))
            yield start.at_ns
            keep_ready(own)
            start = await asyncio.to_thread(self.turn.crew.open_batch, next(batches))

    def own(self, in_all: int) -> range:
        """Of so many slots or arrivals, this host's."""
        return range(self.turn.crew.seat.index, in_all, self.turn.crew.seat.of)

    def spawn(self, task: Task) -> None:
        self._tasks.create_task(task)

    async def until(self, moment_ns: int) -> None:
        """Returns a little early. A start's thread sleeps the rest, more exactly than the event loop can."""
        await asyncio.sleep((moment_ns - LEAD_NS - now_ns()) / 1e9)

    async def trial(self, script: Script, batch: int | None = None, cache: str = "") -> Trial:
        """`cache` is set where warm and cold starts are mixed."""
        turn, number = self.turn, next(self.turn.trial_numbers)
        shared: dict[str, Any] = {"trial": number, "round": turn.round, "image": turn.image, "batch": batch}
        shared |= {"cache": cache, "host": turn.crew.seat.host, "warm_up_error": turn.warm_up_error}
        name, take = f"{self._name_start}{number}", partial(self._take, shared)
        trial = Trial(self.backend.driver, name, self.stopwatch, self._deadline, hand_over=take)
        self.backend.removal.note_coming([name])
        self.in_flight.add(trial)
        if cache == "cold":
            await self._untimed(self.backend.driver.make_cold, name)
        await trial.live(script)
        self.in_flight.remove(trial)
        self._ended.append(trial)
        if not trial.fault:
            turn.warm_up_error = ""
            self._completed += 1
            self._unverified = with_more(self._unverified, trial.not_verified)
        if cache == "cold":
            self.spawn(self._remove_cold_copy(name))
        return trial

    async def _untimed(self, call: Callable[[str], None], name: str) -> None:
        timing = await self.stopwatch.time(HOUSEKEEPING_SECONDS, partial(call, name))
        if timing.error:
            raise timing.error

    async def _remove_cold_copy(self, name: str) -> None:
        """Beside the slot's next rollout, as a node collects its unused images."""
        with suppress(DriverError, OSError):  # it goes when the driver is closed
            await self._untimed(self.backend.driver.remove_cold_copy, name)

    def _take(self, shared: dict[str, Any], trial: Trial) -> None:
        ages = {"age_ms": trial.age_ms, "waited_ms": trial.waited_ms}
        self._unsent += trial.samples(self.turn.host_busy, **shared, **ages)

    async def _serve(self, load: Callable[["Window"], Task]) -> None:
        async with _task_group() as chores:
            working = chores.create_task(self._work(load))
            chores.create_task(self._keep_house(working))

    async def _work(self, load: Callable[["Window"], Task]) -> None:
        async with _task_group() as self._tasks:
            self.spawn(load(self))

    async def _keep_house(self, working: asyncio.Task[None]) -> None:
        journaled_at = time.monotonic()
        while not working.done():
            await asyncio.wait([working], timeout=SEND_SECONDS)
            samples, self._unsent = self._unsent, []
            await asyncio.to_thread(self.turn.send, samples, len(self.in_flight))
            if time.monotonic() - journaled_at > JOURNAL_SECONDS:
                self.backend.removal.note_ended(self._ended)
                self._ended, journaled_at = [], time.monotonic()
            self.stopwatch.collect_if_grown()


@asynccontextmanager
async def _task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """It raises its first error, and not a group of them."""
    try:
        async with asyncio.TaskGroup() as tasks:
            yield tasks
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
