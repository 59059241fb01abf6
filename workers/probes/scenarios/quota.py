"""`quota`: a burst of CPU work after a quiet spell, under a fixed quota and under an elastic one."""

import asyncio
from dataclasses import replace

from pydantic import Field

from workers.drivers.contract import Ability
from workers.probes.backend.probed import ProbedBackend
from workers.probes.scenarios.base import Scenario
from workers.probes.suites.settings import ScenarioSettings
from workers.probes.timing.proof import Proof
from workers.probes.timing.trial import Trial


class Quota(ScenarioSettings):
    cpus: float = Field(0.25, ge=0.01, le=1024)
    iterations: int = Field(400_000, ge=1, le=10**9)
    idle_seconds: float = Field(0.5, ge=0, le=60)


class QuotaScenario(Scenario[Quota]):
    settings_type = Quota
    requires = Ability.QUOTA

    def turn(self, backend: ProbedBackend) -> list[Trial]:
        driver, usual_site = backend.driver, backend.driver.site
        driver.site = replace(usual_site, cpus=self.settings.cpus)
        try:
            backend.untimed(lambda: driver.set_elastic_quota(self.case.mode == "elastic"))
            return super().turn(backend)
        finally:
            driver.site = usual_site
            backend.untimed(lambda: driver.set_elastic_quota(None))

    async def exec_and_tear_down(self, trial: Trial) -> None:
        # Untimed, as when an agent waits for its model: an elastic quota must start from idle.
        await asyncio.sleep(self.settings.idle_seconds)
        work = f"i=0; while [ $i -lt {self.settings.iterations} ]; do i=$((i + 1)); done"
        await trial.run("exec", Proof.after(work))
        await trial.teardown()


SCENARIO = QuotaScenario
