"""`update`: one layer changes. What does publishing it cost, and the next start?"""

import secrets
from functools import partial

from workers.drivers.contract import Ability
from workers.images.library import UPDATE_FILE, Library
from workers.probes.backend.probed import ProbedBackend
from workers.probes.scenarios.base import Scenario
from workers.probes.suites.settings import ScenarioSettings
from workers.probes.timing.trial import Trial

_READ_TOKEN = f"read token < {UPDATE_FILE}; echo $token"


class UpdateScenario(Scenario[ScenarioSettings]):
    requires = Ability.PUBLISH

    def turn(self, backend: ProbedBackend) -> list[Trial]:
        driver, original = backend.driver, backend.image
        assert original
        library = Library(driver.site.library)
        # A new change for each turn, since two backends may share one engine and its cache.
        token = secrets.token_hex(8)
        changed = backend.preparing(original, partial(library.with_changed_top_layer, original, token))

        async def script(trial: Trial) -> None:
            publish = await trial.time(("publish",), partial(driver.publish, changed))
            publish.bytes_published = publish.timing.value
            await trial.untimed(partial(driver.prepare, changed), "the changed image could not be prepared")
            await trial.untimed(backend.flush_disk, "the disk could not be flushed")
            await trial.start()
            await trial.check_fresh()
            if token.encode() not in (await trial.ask(_READ_TOKEN, "the change could not be read")).output:
                trial.fail("the sandbox does not contain the changed layer", trial.operations)
            await trial.teardown()

        try:
            return backend.run_trials(
                script, self.settings.deadline_seconds + backend.fetch_allowance_seconds
            )
        finally:
            try:
                backend.preparing(original, partial(driver.prepare, original))
                backend.untimed(partial(driver.forget, changed))
            finally:
                library.discard(changed)


SCENARIO = UpdateScenario
