"""The life of one sandbox among many that overlap. Its samples leave it as they are taken."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from measurements.conditions import Check
from measurements.samples import Sample
from workers.drivers.contract import AnyDriver, ExecResult, Unsupported
from workers.probes.timing.call_pool import CallPool, OpenCall
from workers.probes.timing.holder import GRACE_SECONDS, Holder
from workers.probes.timing.operation import Operation, TrialFailed
from workers.probes.timing.proof import FRESHNESS_UNKNOWN, LEAVE_MARKER, Proof, freshness_fault
from workers.probes.timing.starting import start_calls, with_parts
from workers.probes.timing.stopwatch import Call, DeadlinePassed, Timing, cause_in, cause_of, now_ns

POLL_SECONDS = 0.02

Script = Callable[["WindowTrial"], Awaitable[object]]


class WindowTrial(Holder):
    """Only its latest operation is held back, since a check may still fail it."""

    def __init__(
        self,
        driver: AnyDriver,
        name: str,
        pool: CallPool,
        deadline_seconds: float,
        samples_of: Callable[..., Iterable[Sample]],
        taken: Callable[[Iterable[Sample]], None],
    ) -> None:
        super().__init__(driver, name, deadline_seconds)
        self.requested, self.alive = {name}, [name]
        self.failed = False
        self.age_ms = 0.0
        """Its timed operations and its waits. Our own lateness and checks are not in it."""
        self._waited_ms = 0.0
        self._pool = pool
        self._samples_of, self._taken = samples_of, taken
        self._latest: Operation | None = None
        self._creating: OpenCall | None = None
        self._free_at_ns = 0
        self._due_ns = 0

    @property
    def may_get_sandbox(self) -> bool:
        return self._creating is not None and self._creating.is_open

    def wait_for_late_sandbox(self, seconds: float) -> None:
        give_up_at = time.monotonic() + seconds
        while self.may_get_sandbox and time.monotonic() < give_up_at:
            time.sleep(POLL_SECONDS)

    async def live(self, script: Script) -> None:
        """Follow the script, then destroy the sandbox. If it is cancelled, the sweep does that."""
        try:
            with suppress(TrialFailed):
                await script(self)
        finally:
            self._release()
        is_unsure = self.may_get_sandbox
        await self._destroy()
        if is_unsure and not self.destroy_hung:
            await asyncio.to_thread(self.wait_for_late_sandbox, GRACE_SECONDS)
            self.alive = [self.name]
            await self._destroy()

    async def start(self, at_ns: int, counts_lateness: bool = False) -> Operation:
        """With `counts_lateness`, it is timed from `at_ns` and not from when the call began."""
        proof = Proof.plain()
        calls = start_calls(self.driver, self.name, proof)
        self._creating = self._pool.begin(*calls.values(), at_ns=at_ns)
        timing = await self._creating.result(self._deadline)
        self._note_start(timing)
        self._due_ns = at_ns
        start = self.judged(self._record(tuple(calls), timing, proof, counts_lateness), proof)
        return with_parts(start, self.driver, self.name)

    async def check_fresh(self, and_then: str = ":") -> None:
        asked = await self.ask(f"{and_then}; {LEAVE_MARKER}", FRESHNESS_UNKNOWN)
        if fault := freshness_fault(asked):
            self.fail(fault)

    async def wait(self, seconds: float, speed: float = 1) -> None:
        """As for a model. It counts from the end of the last call, and so includes our own work since.

        It passes `speed` times as fast, and is counted whole.
        """
        self._release()
        self._due_ns = self._free_at_ns + round(seconds / speed * 1e9)
        self._waited_ms += seconds * 1000
        self.age_ms += seconds * 1000
        await asyncio.sleep((self._due_ns - now_ns()) / 1e9)

    async def attempt(self, metric: str, proof: Proof) -> Operation:
        """Time a command. The caller judges it."""
        self._release()
        timing = await self._call(partial(self.driver.exec, self.name, proof.command))
        return self._record((metric,), timing, proof)

    def judged(self, operation: Operation, proof: Proof | None = None) -> Operation:
        timing = operation.timing
        if timing.error:
            self.fail(cause_in(self.driver, self.name, timing.error))
        if proof and (fault := proof.fault(timing.value)):
            self.fail(fault)
        return operation

    async def teardown(self) -> Operation:
        self._release()
        timing = await self._call(partial(self.driver.destroy, self.name))
        self.destroy_hung = isinstance(timing.error, DeadlinePassed)
        operation = self.judged(self._record(("teardown",), timing))
        self.alive.clear()
        return operation

    async def ask(self, command: str, purpose: str) -> ExecResult:
        result: ExecResult = await self.untimed(partial(self.driver.exec, self.name, command), purpose)
        return result

    async def untimed(self, call: Call, purpose: str) -> Any:
        """A call that the sandbox must answer. If it does not, the latest operation fails."""
        timing = await self._call(call)
        self._free_at_ns = timing.ended_ns[-1]
        if timing.error:
            assert self._latest
            self._latest.check_timed_out = isinstance(timing.error, DeadlinePassed)
            self.fail(f"{purpose}: {cause_in(self.driver, self.name, timing.error)}")
        return timing.value

    async def read(self, figure: Callable[[str], Any], check: Check | None = None) -> Any:
        """What the driver knows of the sandbox. A figure that it will not give is no fault of the sandbox."""
        timing = await self._call(partial(figure, self.name))
        if timing.error and check:
            self.unverified[check] = cause_of(timing.error)
        return None if timing.error else timing.value

    def fail(self, cause: str) -> NoReturn:
        assert self._latest
        self._latest.fault = cause
        self.failed = True
        raise TrialFailed

    async def _call(self, call: Call, deadline_seconds: float = 0) -> Timing:
        return await self._pool.begin(call).result(deadline_seconds or self._deadline)

    def _record(
        self, metrics: tuple[str, ...], timing: Timing, proof: Proof | None = None, from_due: bool = False
    ) -> Operation:
        if isinstance(timing.error, Unsupported):
            raise timing.error
        operation = self._latest = Operation(metrics, timing, proof.command if proof else "")
        if self._due_ns:
            operation.late_ms = max(0, timing.started_ns - self._due_ns) / 1e6
            timing.started_ns = self._due_ns if from_due else timing.started_ns
        self.age_ms += operation.elapsed_ms
        self._free_at_ns, self._due_ns = timing.ended_ns[-1], 0
        return operation

    def _release(self) -> None:
        if self._latest:
            self._taken(self._samples_of(self._latest, age_ms=self.age_ms, waited_ms=self._waited_ms))
            self._latest = None

    async def _destroy(self) -> None:
        if self.alive:
            timing = await self._call(partial(self.driver.destroy, self.name), self._seconds_to_destroy)
            self._note_destroy(self.name, timing.error)
