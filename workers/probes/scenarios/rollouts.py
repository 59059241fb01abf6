"""`rollouts`: sandboxes that live as in training, many at once and mostly waiting for a model."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count, cycle, islice
from statistics import fmean
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from measurements.samples import Case
from measurements.scenarios import ScenarioKind
from measurements.tax.profile import MAX_SPREAD
from workers.drivers.contract import Ability, Image
from workers.probes.backend.probed import ProbedBackend
from workers.probes.checks.queueing import commands_take_turns
from workers.probes.load.draws import Draws
from workers.probes.load.window import Window
from workers.probes.scenarios.agent import Agent, AgentScenario
from workers.probes.scenarios.agent_script import AgentScript, Step, score_by_status
from workers.probes.scenarios.replay_settings import ReplaySettings
from workers.probes.suites.settings import MOST_AT_ONCE, MOST_IN_FLIGHT, Seconds, not_from_a_file
from workers.probes.timing.stopwatch import now_ns
from workers.probes.timing.trial import Trial

# With no model time, a backend that refuses every start would otherwise be asked thousands of times a second.
SHORTEST_LIFE_SECONDS = 0.1
COLD_SHARE_DIGITS = 4
TRIVIAL = AgentScript([Step(None)], None, {}, memory_checked_after=())


class Rollouts(Agent):
    concurrency: list[Annotated[int, Field(ge=1, le=MOST_IN_FLIGHT)]] = Field([8], min_length=1)
    window_seconds: Seconds = 10
    turns: int = Field(7, ge=1, le=10_000)
    model_seconds: float = Field(0.5, ge=0, le=3600)
    spread: float = Field(0.5, ge=0, le=MAX_SPREAD)
    synchronous: bool = False
    lifecycle_only: bool = False
    cold_share: float | None = Field(None, ge=0)

    replay: Annotated[
        ReplaySettings | None, not_from_a_file("name a job on the command line, with --job ID")
    ] = None
    """From `--job`, in place of the steps, the waits and the window."""

    CHOOSE_CASES = ("concurrency", "synchronous", "lifecycle_only", "cold_share")

    @field_validator("cold_share")
    @classmethod
    def _in_few_digits(cls, share: float | None) -> float | None:
        """It is part of a case's name."""
        if share and share > 1:
            raise ValueError("must be at most 1; write 0.1 for 10%")
        if share and share < 10**-COLD_SHARE_DIGITS:
            raise ValueError(f"must be 0, or at least {10**-COLD_SHARE_DIGITS:g}")
        return round(share, COLD_SHARE_DIGITS) if share else None

    def case(self, concurrency: int) -> Case:
        return Case(
            "rollouts",
            concurrency=concurrency,
            replay_speed=self.replay.speed if self.replay else 0,
            synchronous=self.synchronous,
            lifecycle_only=self.lifecycle_only,
            cold_share=self.cold_share or 0,
        )

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.lifecycle_only and self.steps:
            raise ValueError(
                "`lifecycle_only` runs a built-in command, so it cannot be combined with `steps`"
            )
        if self.synchronous and max(self.concurrency) > MOST_AT_ONCE:
            raise ValueError(
                f"synchronous rollouts all start at once, so `concurrency` must be at most {MOST_AT_ONCE}"
            )
        return self


@dataclass(frozen=True)
class RolloutsScenario(AgentScenario[Rollouts]):
    window_for_life: Callable[[float], float] | None = None
    """In a capacity search: the window's seconds from a rollout's, which only the warm-up tells."""

    settings_type = Rollouts

    @classmethod
    def cases_by_stage(cls, kind: ScenarioKind, settings: Rollouts) -> list[list[Case]]:
        return [[settings.case(each)] for each in sorted(set(settings.concurrency))]

    @cached_property
    def agent(self) -> AgentScript:
        return super().agent if self.case.has_real_commands else TRIVIAL

    def adapted_to(self, backend: ProbedBackend, images: list[Image]) -> Self:
        if self.has_steps_for(backend, images):
            return self
        return replace(self, case=self.case.changed(lifecycle_only=True))

    def why_not(self, backend: ProbedBackend, images: list[Image]) -> str | None:
        if self.settings.cold_share and (reason := backend.driver.why_not(Ability.COLD_COPY)):
            return f"the suite asks for cold starts, and {reason}"
        return super().why_not(backend, images)

    def deadline_seconds(self, backend: ProbedBackend) -> float:
        """Cold starts share the link."""
        cold_at_once = math.ceil((self.settings.cold_share or 0) * self.at_once)
        return self.settings.deadline_seconds + cold_at_once * backend.fetch_allowance_seconds

    def warm_up(self, backend: ProbedBackend) -> str:
        error = super().warm_up(backend)
        if backend.owes_user_check:
            backend.run_trials(partial(_check_user, backend), self.deadline_seconds(backend))
        if self.case.has_real_commands:
            self.try_verifier_untouched(backend)
        if self.at_once > 1 and self.suite.warm_up and backend.facts.commands_take_turns is None:
            takes_turns = commands_take_turns(backend, self.at_once, self.deadline_seconds(backend))
            backend.learn(commands_take_turns=bool(takes_turns))
        return error

    async def warm_up_script(self, trial: Trial) -> None:
        await super().warm_up_script(trial)
        await self.agent.act(trial)
        await self.agent.verify(trial)

    def usual_seconds(self, warm_up: Trial) -> float:
        steps = [each.elapsed_ms / 1000 for each in warm_up.operations if "step" in each.metrics]
        return super().usual_seconds(warm_up) - sum(steps) + self.settings.turns * fmean(steps)

    def expected_life_seconds(self, backend: ProbedBackend) -> float:
        waits = self.settings.turns * self.settings.model_seconds
        return max(SHORTEST_LIFE_SECONDS, waits + backend.usual_seconds.get(self.case, 0))

    def as_planned(self, backend: ProbedBackend) -> Self:
        if self.window_for_life is None:
            return self
        seconds = self.window_for_life(self.expected_life_seconds(backend))
        return replace(self, settings=self.settings.model_copy(update={"window_seconds": seconds}))

    async def load(self, window: Window) -> None:
        _ = self.agent  # made now, or packing its files in the first rollout would make all the others late
        if self.settings.synchronous:
            return await self._batches(window)
        life_seconds = self.expected_life_seconds(window.backend)
        first_ns = window.opens_ns()
        ends_ns = first_ns + round(self.settings.window_seconds * 1e9)
        for slot in window.own(self.at_once):
            if (at_ns := first_ns + round(slot / self.at_once * life_seconds * 1e9)) < ends_ns:
                await window.until(at_ns)
                window.spawn(self._fill_slot(window, slot, at_ns, ends_ns, life_seconds))
        return None

    async def _fill_slot(
        self, window: Window, slot: int, at_ns: int, ends_ns: int, life_seconds: float
    ) -> None:
        for nth in count():
            trial = await self._rollout(window, slot, nth, at_ns)
            # Or a backend that fails at once would be given many times its share of starts.
            at_ns = now_ns() + round(life_seconds * 1e9) * bool(trial.fault)
            if at_ns >= ends_ns:
                return
            await window.until(at_ns)

    async def _batches(self, window: Window) -> None:
        batches, seconds = count(), self.settings.window_seconds
        ends_ns = window.opens_ns() + round(seconds * 1e9)
        async for at_ns in window.batch_starts(self.at_once, seconds):
            batch, slots = next(batches), window.own(self.at_once)
            await asyncio.gather(*(self._rollout(window, slot, batch, at_ns) for slot in slots))
            # A batch in which all failed early still takes the model's time, for the reason above.
            wait = max((self._draws(window).wait_seconds(slot, batch) for slot in slots), default=0)
            least_seconds = max(SHORTEST_LIFE_SECONDS, self.settings.turns * wait)
            await asyncio.sleep((min(at_ns + least_seconds * 1e9, ends_ns) - now_ns()) / 1e9)

    def _draws(self, window: Window) -> Draws:
        settings, seed = self.settings, f"{window.turn.seed} {window.turn.round}"
        return Draws(seed, settings.model_seconds, settings.spread, settings.cold_share or 0)

    async def _rollout(self, window: Window, slot: int, nth: int, at_ns: int) -> Trial:
        draws, batch = self._draws(window), nth if self.settings.synchronous else None
        turns, wait_seconds = self.settings.turns, draws.wait_seconds(slot, nth)
        runs_every_step = turns >= len(self.steps)
        agent = replace(
            self.agent,
            steps=(Step(each.work, wait_seconds) for each in islice(cycle(self.agent.steps), turns)),
            score=partial(self.require_reward, window.backend) if runs_every_step else score_by_status,
            # Not after every step, as in an episode: on some backends asking is a command, and adds load.
            memory_checked_after=("verify",),
            is_rollout=True,
        )
        return await window.trial(partial(agent.play, at_ns=at_ns), batch, draws.cache(slot, nth))


async def _check_user(backend: ProbedBackend, trial: Trial) -> None:
    await trial.start()
    await backend.check_user(trial)


SCENARIO = RolloutsScenario
