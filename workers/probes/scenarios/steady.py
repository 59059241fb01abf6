"""`steady`: arrivals at a fixed rate, whether or not earlier ones have finished."""

import asyncio
from functools import partial
from typing import Annotated, Self

from pydantic import Field, model_validator

from measurements.samples import Case
from measurements.scenarios import ScenarioKind
from workers.probes.load.window import Window
from workers.probes.scenarios.base import Scenario
from workers.probes.suites.settings import MOST_AT_ONCE, MOST_IN_FLIGHT, ScenarioSettings, Seconds
from workers.probes.timing.trial import Trial

# One process starts no more than this on time, even with a driver that does nothing.
HIGHEST_RATE = 10_000


class Steady(ScenarioSettings):
    rates: list[Annotated[float, Field(gt=0)]] = Field([2], min_length=1)
    window_seconds: Seconds = 2

    CHOOSE_CASES = ("rates",)

    def arrivals(self, rate: float) -> int:
        return round(rate * self.window_seconds)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if any(rate * self.window_seconds < 1 for rate in self.rates):
            raise ValueError("each of `rates` times `window_seconds` must be at least 1")
        if any(rate > HIGHEST_RATE and rate * self.window_seconds > MOST_AT_ONCE for rate in self.rates):
            raise ValueError(
                f"`rates` must be at most {HIGHEST_RATE} per second when a window has over {MOST_AT_ONCE} "
                "arrivals"
            )
        return self


class SteadyScenario(Scenario[Steady]):
    settings_type = Steady

    @classmethod
    def cases_by_stage(cls, kind: ScenarioKind, settings: Steady) -> list[list[Case]]:
        cases = dict.fromkeys(Case(kind.name, rate=rate) for rate in sorted(settings.rates))
        return [[case] for case in cases]

    @property
    def at_once(self) -> int:
        return min(self.settings.arrivals(self.case.rate), MOST_AT_ONCE)

    async def load(self, window: Window) -> None:
        # A backend that falls behind for hours would fill our memory. Past this, arrivals are late instead.
        room = asyncio.Semaphore(MOST_IN_FLIGHT)

        async def arrive(at_ns: int) -> None:
            await window.trial(partial(self._live, at_ns))
            room.release()

        first_ns = window.opens_ns()
        for nth in window.own(self.settings.arrivals(self.case.rate)):
            intended_ns = first_ns + round(nth * 1e9 / self.case.rate)
            await window.until(intended_ns)
            await room.acquire()
            window.spawn(arrive(intended_ns))

    async def _live(self, at_ns: int, trial: Trial) -> None:
        # Counting from the actual start would hide the queue that a slow backend causes.
        await trial.start(at_ns, counts_lateness=True)
        await trial.check_fresh()
        await self.exec_and_tear_down(trial)


SCENARIO = SteadyScenario
