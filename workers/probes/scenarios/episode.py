"""`episode`: a scripted agent's tool calls on a real repository, then a verifier."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field

from measurements.samples import Case
from measurements.scenarios import ScenarioKind
from workers.drivers.contract import Image
from workers.probes.backend.probed import ProbedBackend
from workers.probes.scenarios.agent import Agent, AgentScenario
from workers.probes.scenarios.base import Scenario
from workers.probes.scenarios.harbor_task import HarborTask
from workers.probes.scenarios.task_episode import TaskEpisode
from workers.probes.suites.settings import ScenarioSettings, not_from_a_file
from workers.probes.timing.trial import Trial


class _Caches(ScenarioSettings):
    caches: list[Literal["warm", "cold"]] = Field(["warm", "cold"], min_length=1)


# The order of the bases is that of the fields, which a suite's digest depends on.
class Episode(Agent, _Caches):
    tasks: Annotated[
        list[HarborTask] | None, not_from_a_file("give tasks on the command line, with --task FOLDER")
    ] = None
    """From `envtax measure --task`, in place of the steps and the verifier."""

    CHOOSE_CASES = ("caches",)


class EpisodeScenario(AgentScenario[Episode]):
    settings_type = Episode

    @classmethod
    def cases_by_stage(cls, kind: ScenarioKind, settings: Episode) -> list[list[Case]]:
        return [[Case(kind.name, cache)] for cache in dict.fromkeys(settings.caches)]

    def adapted_to(self, backend: ProbedBackend, images: list[Image]) -> Scenario[Any]:
        if not (tasks := self.settings.tasks):
            return self
        backend.learn(unsupported_tasks={task.name: task.unsupported for task in tasks if task.unsupported})
        backend.share_news()
        return TaskEpisode(
            self.case, self.settings, self.suite, {task.image: task for task in tasks if task.image}
        )

    def why_not(self, backend: ProbedBackend, images: list[Image]) -> str | None:
        if self.has_steps_for(backend, images):
            return super().why_not(backend, images)
        return (
            "the standard episode requires the standard image; "
            "to run without it, set `steps` and `verifier` in a suite"
        )

    def warm_up(self, backend: ProbedBackend) -> str:
        error = super().warm_up(backend)
        self.try_verifier_untouched(backend)
        return error

    async def warm_up_script(self, trial: Trial) -> None:
        await super().warm_up_script(trial)
        if self.case.cache == "warm":  # a lazy backend is warm only for the files that it has touched
            await self.agent.act(trial)
            await self.agent.verify(trial)

    def turn(self, backend: ProbedBackend) -> list[Trial]:
        agent = replace(
            self.agent, look_around=backend.check_user, score=partial(self.require_reward, backend)
        )
        return backend.run_trials(agent.play, self.deadline_seconds(backend))


SCENARIO = EpisodeScenario
