"""`boot`: what a memory snapshot buys, as a restore against the same backend's full boot."""

from workers.drivers.contract import Ability
from workers.probes.backend.probed import ProbedBackend
from workers.probes.scenarios.base import Scenario
from workers.probes.suites.settings import ScenarioSettings
from workers.probes.timing.trial import Trial


class BootScenario(Scenario[ScenarioSettings]):
    requires = Ability.FULL_BOOT

    def turn(self, backend: ProbedBackend) -> list[Trial]:
        try:
            backend.untimed(lambda: backend.driver.set_full_boot(self.case.mode == "full"))
            return super().turn(backend)
        finally:
            backend.untimed(lambda: backend.driver.set_full_boot(False))


SCENARIO = BootScenario
