"""Turns a suite into stages. The cases of one stage take turns within the same rounds."""

from typing import Any

from measurements.samples import Case
from workers.probes.scenarios.base import Scenario
from workers.probes.scenarios.boot import BootScenario
from workers.probes.scenarios.episode import EpisodeScenario
from workers.probes.scenarios.load import BurstScenario, SteadyScenario
from workers.probes.scenarios.quota import QuotaScenario
from workers.probes.scenarios.state import StateScenario
from workers.probes.scenarios.update import UpdateScenario
from workers.probes.suites import Scenarios, Suite

Stage = list[Scenario[Any]]


def stages_of(suite: Suite, chosen: Scenarios) -> list[Stage]:
    """`warm` comes first, so that a new installation has a chart soon."""
    stages: list[Stage] = []
    if warm := chosen.warm:
        stages.append([Scenario(Case("warm"), warm, suite)])
    if cold := chosen.cold:
        stages.append([Scenario(Case("cold", "cold"), cold, suite)])
    if burst := chosen.burst:
        for cache, ladder in (("warm", burst.warm), ("cold", burst.cold)):
            stages += [[BurstScenario(Case("burst", cache, n), burst, suite)] for n in sorted(set(ladder))]
    if steady := chosen.steady:
        variants = dict.fromkeys(f"{rate:g}/s" for rate in sorted(steady.rates))
        stages += [[SteadyScenario(Case("steady", variant=each), steady, suite)] for each in variants]
    if state := chosen.state:
        stages.append([StateScenario(Case("state"), state, suite)])
    if episode := chosen.episode:
        caches = dict.fromkeys(episode.caches)
        stages += [[EpisodeScenario(Case("episode", cache), episode, suite)] for cache in caches]
    if update := chosen.update:
        stages.append([UpdateScenario(Case("update"), update, suite)])
    if quota := chosen.quota:
        stages.append([QuotaScenario(Case("quota", variant=v), quota, suite) for v in ("fixed", "elastic")])
    if boot := chosen.boot:
        stages.append([BootScenario(Case("boot", variant=v), boot, suite) for v in ("restore", "full")])
    return stages
