"""`rollouts`: sandboxes that live as in training, many at once and mostly waiting for a model."""

import asyncio
import math
from dataclasses import replace
from functools import partial
from itertools import count, cycle, islice
from random import Random
from statistics import fmean
from typing import Annotated, Self

from pydantic import Field, model_validator

from measurements.samples import LOST, RESET, Case
from measurements.scenarios import ScenarioKind, rollouts_variant
from measurements.tax.profile import MAX_SPREAD
from workers.drivers.contract import Image
from workers.probes.backend import ProbedBackend
from workers.probes.copied_files import BEFORE_VERIFIER, Moment
from workers.probes.delivery import NOT_COPIED
from workers.probes.operation import Operation
from workers.probes.proof import Proof, fresh_number, write_state
from workers.probes.queueing import commands_take_turns
from workers.probes.scenarios.agent import OUT_OF_MEMORY, Agent, AgentScenario, not_run_fault, rewarded
from workers.probes.settings import MOST_AT_ONCE, MOST_IN_FLIGHT, Seconds
from workers.probes.starting_line import LEAD_NS, lead_ns
from workers.probes.stopwatch import cause_of, now_ns
from workers.probes.trial import Trial
from workers.probes.window import Window
from workers.probes.window_trial import WindowTrial

# With no model time, a backend that refuses every start would otherwise be asked thousands of times a second.
SHORTEST_LIFE_SECONDS = 0.1


class Rollouts(Agent):
    concurrency: list[Annotated[int, Field(ge=1, le=MOST_IN_FLIGHT)]] = Field([8], min_length=1)
    window_seconds: Seconds = 10
    turns: int = Field(7, ge=1, le=10_000)
    model_seconds: float = Field(0.5, ge=0, le=3600)
    spread: float = Field(0.5, ge=0, le=MAX_SPREAD)
    synchronous: bool = False
    lifecycle_only: bool = False

    CHOOSE_CASES = ("concurrency", "synchronous", "lifecycle_only")

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.lifecycle_only and self.steps:
            raise ValueError("`lifecycle_only` runs the probe's own command, so it takes no `steps`")
        if self.synchronous and max(self.concurrency) > MOST_AT_ONCE:
            raise ValueError(f"a synchronous batch starts all at once, so it has at most {MOST_AT_ONCE}")
        return self


class RolloutsScenario(AgentScenario[Rollouts]):
    settings_type = Rollouts

    @classmethod
    def cases_by_stage(cls, kind: ScenarioKind, settings: Rollouts) -> list[list[Case]]:
        variant = rollouts_variant(settings.synchronous, settings.lifecycle_only)
        return [[Case(kind.name, "warm", each, variant)] for each in sorted(set(settings.concurrency))]

    def adapted_to(self, backend: ProbedBackend, images: list[Image]) -> Self:
        if self.has_steps_for(backend, images):
            return self
        return replace(
            self, case=replace(self.case, variant=rollouts_variant(self.settings.synchronous, True))
        )

    def warm_up(self, backend: ProbedBackend) -> str:
        error = super().warm_up(backend)
        if backend.owes_user_check:
            backend.run_trials(partial(_check_user, backend), self.deadline_seconds(backend))
        if self.case.has_real_commands:
            self.try_verifier_untouched(backend)
        if self.at_once > 1 and self.suite.warm_up and backend.facts.commands_take_turns is None:
            backend.learn(
                commands_take_turns=commands_take_turns(backend, self.at_once, self.deadline_seconds(backend))
            )
        return error

    def warm_up_script(self, trial: Trial) -> None:
        super().warm_up_script(trial)
        if self.case.has_real_commands:
            self.act(trial)
            self.verify(trial)
        else:
            trial.run("step", Proof.plain())

    def usual_seconds(self, warm_up: Trial) -> float:
        steps = [each.elapsed_ms / 1000 for each in warm_up.operations if "step" in each.metrics]
        return super().usual_seconds(warm_up) - sum(steps) + self.settings.turns * fmean(steps)

    def expected_life_seconds(self, backend: ProbedBackend) -> float:
        waits = self.settings.turns * self.settings.model_seconds
        return max(SHORTEST_LIFE_SECONDS, waits + backend.usual_seconds.get(self.case, 0))

    async def load(self, window: Window) -> None:
        _ = self.deliveries  # made now, or the first rollout to need one would make all the others late
        if self.settings.synchronous:
            return await self._batches(window)
        life_seconds = self.expected_life_seconds(window.backend)
        first_ns = now_ns() + LEAD_NS
        ends_ns = first_ns + round(self.settings.window_seconds * 1e9)
        for slot in range(self.at_once):
            if (at_ns := first_ns + round(slot / self.at_once * life_seconds * 1e9)) < ends_ns:
                await window.until(at_ns)
                window.spawn(self._fill_slot(window, slot, at_ns, ends_ns, life_seconds))
        return None

    async def _fill_slot(
        self, window: Window, slot: int, at_ns: int, ends_ns: int, life_seconds: float
    ) -> None:
        for nth in count():
            trial = await window.trial(
                partial(self._live, window, self._wait_seconds(window, slot, nth), at_ns)
            )
            # Or a backend that fails at once would be given many times its share of starts.
            at_ns = now_ns() + round(life_seconds * 1e9) * trial.failed
            if at_ns >= ends_ns:
                return
            await window.until(at_ns)

    async def _batches(self, window: Window) -> None:
        ends_ns = now_ns() + round(self.settings.window_seconds * 1e9)
        for batch in count():
            window.pool.keep_ready(self.at_once)
            at_ns = now_ns() + lead_ns(self.at_once)
            waits = [self._wait_seconds(window, slot, batch) for slot in range(self.at_once)]
            await asyncio.gather(
                *(window.trial(partial(self._live, window, each, at_ns), batch) for each in waits)
            )
            # A batch in which all failed early still takes the model's time, for the reason above.
            least_seconds = max(SHORTEST_LIFE_SECONDS, self.settings.turns * max(waits))
            if (next_ns := max(now_ns(), at_ns + round(least_seconds * 1e9))) >= ends_ns:
                return
            await window.until(next_ns)

    def _wait_seconds(self, window: Window, slot: int, nth: int) -> float:
        """Before each command of one rollout. It depends on no backend, so all get the same."""
        sigma = math.sqrt(math.log1p(self.settings.spread**2))
        chance = Random(f"{window.turn.seed} {window.turn.round} {slot} {nth}")
        return self.settings.model_seconds * chance.lognormvariate(-(sigma**2) / 2, sigma)

    async def _live(self, window: Window, wait_seconds: float, at_ns: int, trial: WindowTrial) -> None:
        state, is_real = fresh_number(), self.case.has_real_commands
        await trial.start(at_ns)
        await trial.check_fresh(and_then=write_state(state))
        works = islice(cycle(self.steps if is_real else [None]), self.settings.turns)
        for turn, work in enumerate(works, 1):
            await self._deliver_in_window(trial, turn)
            await trial.wait(wait_seconds)
            await self._run(trial, "step", Proof.holding(state, work, self.allowed, self.carry_over))
        if is_real:
            await self._deliver_in_window(trial, BEFORE_VERIFIER)
            verification = await self._run(trial, "verify", Proof.holding(state, self.verifier, self.allowed))
            await _require_no_memory_kill(trial)
            fault = self.reward_fault(window.backend, rewarded(verification).reward)
            if fault and self.settings.turns >= len(self.steps):
                trial.fail(fault)
        await trial.teardown()

    async def _deliver_in_window(self, trial: WindowTrial, moment: Moment) -> None:
        if delivery := self.deliveries.get(moment):
            copy = partial(delivery.copy_into, trial.driver, trial.name)
            if fault := await trial.untimed(copy, f"{LOST}: {NOT_COPIED}"):
                trial.fail(fault)

    async def _run(self, trial: WindowTrial, metric: str, proof: Proof) -> Operation:
        operation = await trial.attempt(metric, proof)
        answer = operation.timing.value
        if error := operation.timing.error:
            trial.fail(f"{LOST}: {cause_of(error)}")
        came_back = proof.came_back(answer)
        if came_back and not proof.state_came_back(answer):
            trial.fail(f"{RESET}: the sandbox no longer holds the value that was written at its start")
        if fault := proof.fault(answer) or (came_back and not_run_fault(operation, self.allowed)):
            await _require_no_memory_kill(trial)  # which would explain the failure
            trial.fail(fault if came_back else f"{LOST}: {fault}")
        return operation


def _check_user(backend: ProbedBackend, trial: Trial) -> None:
    trial.start()
    backend.check_user(trial)


async def _require_no_memory_kill(trial: WindowTrial) -> None:
    """Not after every step, as in an episode: on some backends asking is a command, and would add load."""
    if await trial.read(trial.driver.memory_kills):
        trial.fail(OUT_OF_MEMORY)


SCENARIO = RolloutsScenario
