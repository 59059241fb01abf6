"""What all scenarios share, and the plainest of them: one sandbox's startup, execs and teardown."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from measurements.samples import Case
from measurements.scenarios import ScenarioKind
from workers.drivers.contract import Ability, Image
from workers.probes.backend.probed import ProbedBackend
from workers.probes.load.window import Window
from workers.probes.suites.settings import ScenarioSettings, SuiteSettings
from workers.probes.timing.proof import Proof
from workers.probes.timing.trial import Trial

SettingsT = TypeVar("SettingsT", bound=ScenarioSettings)


class NotForThisImage(Exception):
    """The backend sits out this round. Its facts say why."""


@dataclass(frozen=True)
class Scenario(Generic[SettingsT]):
    """One case of a scenario. By itself it is `warm` or `cold`, as its case's cache says."""

    case: Case
    settings: SettingsT
    suite: SuiteSettings

    settings_type: ClassVar[type[ScenarioSettings]] = ScenarioSettings
    requires: ClassVar[Ability | None] = None
    metrics_of: ClassVar[Mapping[Ability, tuple[str, ...]]] = {}
    """The metrics that a backend gives only if it has the ability."""

    @classmethod
    def cases_by_stage(cls, kind: ScenarioKind, settings: SettingsT) -> list[list[Case]]:
        """Modes share a stage, so that they are paired by round."""
        return [[Case(kind.name, kind.cache or "warm", mode=each) for each in kind.modes or [""]]]

    @property
    def at_once(self) -> int:
        return self.case.concurrency

    @property
    def needs_network(self) -> bool:
        return False

    def adapted_to(self, backend: ProbedBackend, images: list[Image]) -> "Scenario[Any]":
        """What this backend does in its place, which may be another case."""
        return self

    def why_not(self, backend: ProbedBackend, images: list[Image]) -> str | None:
        """Why the backend cannot do this case at all."""
        return backend.driver.why_not(self.requires) if self.requires else None

    def unsupported_metrics(self, backend: ProbedBackend) -> dict[str, str]:
        return {
            metric: reason
            for ability, metrics in self.metrics_of.items()
            if (reason := backend.lacks(ability))
            for metric in metrics
        }

    def needs_new_image(self, backend: ProbedBackend) -> str | None:
        """Why a cold trial needs an image that is new to the backend."""
        return backend.driver.why_not(Ability.DROP_CACHE) if self.case.cache == "cold" else None

    def get_ready(self, backend: ProbedBackend, image: Image) -> None:
        """Untimed, before each turn."""
        backend.prepare(image)
        backend.set_network(self.needs_network)

    def warm_up(self, backend: ProbedBackend) -> str:
        """Trials that are not stored, and bring the image onto the node. Returns why the last one failed."""
        completed = []

        async def script(trial: Trial) -> None:
            await self.warm_up_script(trial)
            # A later fault, as in its teardown, leaves the backend no less warm.
            completed.append(trial)
            backend.usual_seconds[self.case] = self.usual_seconds(trial)
            await backend.survey(trial)

        deadline_seconds = self.settings.deadline_seconds + backend.fetch_allowance_seconds
        error = ""
        for _ in range(self.suite.warm_up):
            [trial] = backend.run_trials(script, deadline_seconds)
            error = "" if trial in completed else trial.fault
        return error

    def usual_seconds(self, warm_up: Trial) -> float:
        """How long a trial's operations should take, judging by those of a warm-up."""
        return sum(operation.elapsed_ms for operation in warm_up.operations) / 1000

    async def warm_up_script(self, trial: Trial) -> None:
        await trial.start()
        await trial.check_fresh()

    def turn(self, backend: ProbedBackend) -> list[Trial]:
        """One backend's part of one round."""
        return backend.run_trials(self.script, self.deadline_seconds(backend))

    def as_planned(self, backend: ProbedBackend) -> "Scenario[Any]":
        """After the warm-up: with the settings that its window will really have."""
        return self

    async def load(self, window: Window) -> None:
        """In place of `turn`, where the scenario's kind is measured in windows."""
        raise NotImplementedError

    async def script(self, trial: Trial) -> None:
        await trial.start()
        await trial.check_fresh()
        await self.exec_and_tear_down(trial)

    async def exec_and_tear_down(self, trial: Trial) -> None:
        for _ in range(self.suite.execs):
            await trial.run("exec", Proof.plain())
        await trial.teardown()

    def deadline_seconds(self, backend: ProbedBackend) -> float:
        allowance = backend.fetch_allowance_seconds if self.case.cache == "cold" else 0
        return self.settings.deadline_seconds + allowance
