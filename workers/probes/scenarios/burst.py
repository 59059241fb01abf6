"""`burst`: sandboxes requested at one moment, and all kept until the last is ready."""

from asyncio import Barrier
from functools import cache
from typing import Annotated, Self

from pydantic import Field, model_validator

from measurements.samples import Case
from measurements.scenarios import ScenarioKind
from workers.probes.backend.probed import ProbedBackend
from workers.probes.load.together import then_wait_for
from workers.probes.scenarios.base import Scenario
from workers.probes.suites.settings import MOST_AT_ONCE, ScenarioSettings
from workers.probes.timing.stopwatch import lead_ns, now_ns
from workers.probes.timing.trial import Trial

Ladder = list[Annotated[int, Field(ge=1, le=MOST_AT_ONCE)]]


class Burst(ScenarioSettings):
    warm: Ladder = [4, 16]
    cold: Ladder = [4]

    CHOOSE_CASES = ("warm", "cold")

    @model_validator(mode="after")
    def _has_a_rung(self) -> Self:
        if not self.warm and not self.cold:
            raise ValueError("`warm` and `cold` are both empty")
        return self


class BurstScenario(Scenario[Burst]):
    settings_type = Burst

    @classmethod
    def cases_by_stage(cls, kind: ScenarioKind, settings: Burst) -> list[list[Case]]:
        ladders = {"warm": settings.warm, "cold": settings.cold}
        return [[Case(kind.name, cache, n)] for cache, ladder in ladders.items() for n in sorted(set(ladder))]

    def turn(self, backend: ProbedBackend) -> list[Trial]:
        together = Barrier(self.at_once)
        bytes_before = backend.bytes_fetched()
        # The first trial to ask fixes each of these for all.
        starts_at_ns = cache(lambda: now_ns() + lead_ns(self.at_once))
        bytes_once_started = cache(backend.bytes_fetched)

        async def script(trial: Trial) -> None:
            async with then_wait_for(together):
                try:
                    async with then_wait_for(together):
                        startup = await trial.start(starts_at_ns())
                finally:
                    bytes_once_started()
                await trial.check_fresh()
                startup.memory_bytes = await trial.read(trial.driver.memory_bytes)
            await self.exec_and_tear_down(trial)

        trials = backend.run_trials(script, self.deadline_seconds(backend), self.at_once)
        if backend.driver.uses_store and self.at_once > 1:
            carrier = next((trial for trial in trials if not trial.fault), trials[0])
            carrier.operations[0].bytes_fetched = bytes_once_started() - bytes_before
        return trials


SCENARIO = BurstScenario
