"""The life of one sandbox, as scenarios script it."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, NoReturn

from measurements.conditions import Check
from measurements.samples import Sample
from workers.drivers.contract import AnyDriver, ExecResult, Unsupported
from workers.probes.backend.journal import Journal
from workers.probes.timing.holder import GRACE_SECONDS, Holder
from workers.probes.timing.operation import Operation, TrialFailed
from workers.probes.timing.proof import FRESHNESS_UNKNOWN, LEAVE_MARKER, REUSED, Proof, freshness_fault
from workers.probes.timing.starting import start_calls, with_parts
from workers.probes.timing.stopwatch import (
    Call,
    DeadlinePassed,
    Halt,
    Stopwatch,
    Timing,
    cause_in,
    cause_of,
    now_ns,
    untimed,
)


class Trial(Holder):
    def __init__(
        self,
        driver: AnyDriver,
        name: str,
        halt: Halt,
        deadline_seconds: float,
        bytes_served: Callable[[], int] | None = None,
    ) -> None:
        super().__init__(driver, name, deadline_seconds)
        self.halt = halt
        self.operations: list[Operation] = []
        self._is_getting_sandbox = False
        self._stopwatch = Stopwatch(halt, deadline_seconds)
        self._stopwatches = ExitStack()
        self._bytes_served = bytes_served
        self._bytes_counted = bytes_served() if bytes_served else 0
        self._wall_offset_ns = time.time_ns() - now_ns()
        # Made ahead, so that under load nothing is left to do at the intended start.
        self._first_proof = Proof.plain()

    @property
    def fault(self) -> str:
        return next((operation.fault for operation in self.operations if operation.fault), "")

    @property
    def did_its_work(self) -> bool:
        """Nothing failed, unless it was the teardown."""
        return not any(each.fault for each in self.operations if "teardown" not in each.metrics)

    @property
    def may_get_sandbox(self) -> bool:
        return self._is_getting_sandbox and self._stopwatch.has_open_call

    def wait_for_late_sandbox(self, seconds: float) -> None:
        self._stopwatch.wait_for_stuck_call(seconds)

    def live(self, script: Callable[["Trial"], object]) -> None:
        """Follow the script, then destroy the trial's sandboxes. After a halt, the sweep does that."""
        try:
            with self._stopwatches, suppress(TrialFailed):
                self._stopwatches.enter_context(self._stopwatch)
                script(self)
        finally:
            unsure = list(self.alive) if self.may_get_sandbox else []
            self._destroy_all()
            if unsure and not (self.halt.pulled or self.destroy_hung):
                self.wait_for_late_sandbox(GRACE_SECONDS)
                self.alive = unsure
                self._destroy_all()

    def start(self, at_ns: int = 0) -> Operation:
        calls = start_calls(self.driver, self.expect(self.name), self._first_proof)
        try:
            start = self.time(tuple(calls), *calls.values(), proof=self._first_proof, at_ns=at_ns)
        except TrialFailed:
            self._note_start(self.operations[-1].timing)
            raise
        return with_parts(start, self.driver, self.name)

    def check_fresh(self) -> None:
        if fault := freshness_fault(self.ask(LEAVE_MARKER, FRESHNESS_UNKNOWN)):
            self.fail(fault, self.operations if fault == REUSED else None)

    def run(self, metric: str, proof: Proof) -> Operation:
        return self.time((metric,), partial(self.driver.exec, self.name, proof.command), proof=proof)

    def teardown(self) -> None:
        with self._destroying(self.name) as destroy:
            self.time(("teardown",), destroy)

    def expect(self, name: str) -> str:
        """Note a sandbox before it is requested, so that a lost reply cannot orphan it."""
        if name != self.name:  # its own is there already, so that no start waits for a disk
            Journal(self.driver.site).add([name])
        self.requested.add(name)
        self.alive.append(name)
        self._is_getting_sandbox = True
        return name

    def destroy_copy(self, name: str) -> None:
        with self._destroying(name) as destroy:
            self.untimed(destroy, "the copy could not be destroyed")

    def time_until_answer(self, metrics: tuple[str, ...], call: Call, name: str, proof: Proof) -> Operation:
        """Time a call and then a command in sandbox `name`. With one metric, the call has no sample."""
        command = partial(self.driver.exec, name, proof.command)
        return self.time(metrics, call, command, proof=proof)

    def time(
        self, metrics: tuple[str, ...], *calls: Call, proof: Proof | None = None, at_ns: int = 0
    ) -> Operation:
        timing = self._time(*calls, at_ns=at_ns)
        if isinstance(timing.error, Unsupported):
            raise timing.error
        operation = Operation(metrics, timing, proof.command if proof else "")
        self.operations.append(operation)
        if at_ns:
            operation.late_ms = max(0, timing.started_ns - at_ns) / 1e6
        if self._bytes_served:
            served = self._bytes_served()
            operation.bytes_fetched, self._bytes_counted = served - self._bytes_counted, served
        if timing.error:
            self.fail(cause_in(self.driver, self.name, timing.error))
        if proof and (fault := proof.fault(timing.value)):
            self.fail(fault)
        return operation

    def untimed(self, call: Call, purpose: str) -> Any:
        """A call that the sandbox must answer. If it does not, the latest operation fails."""
        timing = self._time(call)
        if timing.error:
            for latest in self.operations[-1:]:
                latest.check_timed_out = isinstance(timing.error, DeadlinePassed)
            self.fail(f"{purpose}: {cause_in(self.driver, self.name, timing.error)}")
        return timing.value

    def ask(self, command: str, purpose: str, name: str = "") -> ExecResult:
        result: ExecResult = self.untimed(partial(self.driver.exec, name or self.name, command), purpose)
        return result

    def read(self, figure: Callable[[str], int | None], check: Check | None = None) -> int | None:
        """What the driver knows of the sandbox. A figure that it will not give is no fault of the sandbox."""
        if self._stopwatch.stuck or check in self.unverified:
            return None
        timing = self._time(partial(figure, self.name))
        if timing.error and check:
            self.unverified[check] = cause_of(timing.error)
        if isinstance(timing.error, DeadlinePassed):
            self._stopwatch = self._stopwatches.enter_context(Stopwatch(self.halt, self._deadline))
        value: int | None = timing.value
        return value

    def fail(self, cause: str, operations: list[Operation] | None = None) -> NoReturn:
        """Fail the latest operation, or the given ones, and end the script."""
        for operation in operations or self.operations[-1:]:
            operation.fault = cause
        raise TrialFailed

    def fail_afterwards(self, cause: str) -> None:
        """Fail the last operation of a script that has ended, unless the trial has failed already."""
        if self.operations and not self.fault:
            self.operations[-1].fault = cause

    def samples(self, trial: int, round: int, image: str) -> Iterator[Sample]:
        for operation in self.operations:
            yield from operation.samples(self._wall_offset_ns, trial=trial, round=round, image=image)

    def _time(self, *calls: Call, at_ns: int = 0) -> Timing:
        timing = self._stopwatch.time(*calls, at_ns=at_ns)
        self._is_getting_sandbox &= self._stopwatch.stuck
        return timing

    @contextmanager
    def _destroying(self, name: str) -> Iterator[Call]:
        try:
            yield partial(self.driver.destroy, name)
        finally:
            self.destroy_hung = self._stopwatch.stuck
        self.alive.remove(name)

    def _destroy_all(self) -> None:
        for name in self.alive[::-1]:
            try:
                untimed(partial(self.driver.destroy, name), self.halt, self._seconds_to_destroy)
            except Exception as error:
                self._note_destroy(name, error)
            else:
                self._note_destroy(name, None)
