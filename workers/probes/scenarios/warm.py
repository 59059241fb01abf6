"""`warm`: one sandbox at a time, with its image already on the node."""

from pydantic import Field

from workers.probes.scenarios.base import Scenario
from workers.probes.suites.settings import MOST_ROUNDS, ScenarioSettings, Seconds


class Warm(ScenarioSettings):
    rounds: int = Field(20, ge=1, le=MOST_ROUNDS)
    deadline_seconds: Seconds = 15


class WarmScenario(Scenario[Warm]):
    settings_type = Warm


SCENARIO = WarmScenario
