"""`steady`: arrivals at a fixed rate, whether or not earlier ones have finished."""

from contextlib import suppress
from itertools import count
from typing import Annotated, Self

from pydantic import Field, model_validator

from measurements.samples import Case
from measurements.scenarios import ScenarioKind
from workers.probes.backend import ProbedBackend
from workers.probes.scenarios.base import Scenario
from workers.probes.settings import MOST_AT_ONCE, ScenarioSettings, Seconds
from workers.probes.starting_line import StartingLine
from workers.probes.trial import Trial, TrialFailed


class Steady(ScenarioSettings):
    rates: list[Annotated[float, Field(gt=0)]] = Field([2], min_length=1)
    window_seconds: Seconds = 2

    CHOOSE_CASES = ("rates",)

    def arrivals(self, rate: float) -> int:
        return round(rate * self.window_seconds)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if not all(1 <= rate * self.window_seconds <= MOST_AT_ONCE for rate in self.rates):
            raise ValueError(f"each of `rates` times `window_seconds` must be from 1 to {MOST_AT_ONCE}")
        return self


class SteadyScenario(Scenario[Steady]):
    settings_type = Steady

    @classmethod
    def cases_by_stage(cls, kind: ScenarioKind, settings: Steady) -> list[list[Case]]:
        variants = dict.fromkeys(f"{rate:g}/s" for rate in sorted(settings.rates))
        return [[Case(kind.name, variant=each)] for each in variants]

    @property
    def rate(self) -> float:
        return float(self.case.variant.removesuffix("/s"))

    @property
    def at_once(self) -> int:
        return self.settings.arrivals(self.rate)

    def turn(self, backend: ProbedBackend) -> list[Trial]:
        line = StartingLine(self.at_once)
        places = count()

        def script(trial: Trial) -> None:
            offset_ns = round(next(places) * 1e9 / self.rate)
            intended_ns = line.wait() + offset_ns
            with suppress(TrialFailed):
                trial.start(intended_ns)
            # Counting from the actual start would hide the queue that a slow backend causes.
            trial.operations[0].timing.started_ns = intended_ns
            if not trial.fault:
                trial.check_fresh()
                self.exec_and_tear_down(trial)

        return backend.run_trials(script, self.deadline_seconds(backend), self.at_once)


SCENARIO = SteadyScenario
