"""`episode` on Harbor tasks: each round's image says which task it is."""

from dataclasses import dataclass, replace

from measurements.recorded.conditions import Treatment, misses_limit
from workers.drivers.contract import Ability, DriverError, Image, Unsupported
from workers.probes.backend.probed import ProbedBackend
from workers.probes.scenarios.agent_script import AgentScript, Step
from workers.probes.scenarios.base import NotForThisImage, Scenario
from workers.probes.scenarios.harbor_task import READ_REWARD, HarborTask, reward_in
from workers.probes.suites.settings import Sandbox, ScenarioSettings
from workers.probes.timing.delivery import deliveries_of
from workers.probes.timing.operation import Operation, reason_in
from workers.probes.timing.trial import Trial

NO_TASK_IMAGES = "it cannot start from a task's image"


@dataclass(frozen=True)
class TaskEpisode(Scenario[ScenarioSettings]):
    tasks: dict[str, HarborTask]
    """By image. Only those that envtax can run."""

    def why_not(self, backend: ProbedBackend, images: list[Image]) -> str | None:
        if not self.tasks:
            return "envtax can run none of the tasks"
        return None if backend.driver.uses_store else NO_TASK_IMAGES

    def get_ready(self, backend: ProbedBackend, image: Image) -> None:
        get_ready_for(self.tasks[image.name], backend, image, self.suite.sandbox)

    def warm_up(self, backend: ProbedBackend) -> str:
        """A lazy backend is warm only for the files that it has touched, so it solves the task too."""
        error = ""
        for _ in range(self.suite.warm_up):
            [trial] = self.turn(backend)
            error = trial.operations[0].fault
        return error

    def turn(self, backend: ProbedBackend) -> list[Trial]:
        assert backend.image
        task = self.tasks[backend.image.name]

        async def look_around(trial: Trial) -> None:
            await survey_task(backend, trial)
            await backend.check_user(trial)

        # A task with no solution shows the reward of doing nothing.
        steps = [Step(task.solution)] if task.solution else []
        agent = AgentScript(
            steps, task.verifier, deliveries_of(task.files), score=_read_reward, look_around=look_around
        )
        return backend.run_trials(agent.play, task.deadline_seconds or self.settings.deadline_seconds)


def get_ready_for(task: HarborTask, backend: ProbedBackend, image: Image, size: Sandbox) -> None:
    """`size` is for a task that gives none."""
    cpus, memory_mb = task.cpus or size.cpus, task.memory_mb or size.memory_mb
    backend.driver.site = replace(backend.driver.site, cpus=cpus, memory_mb=memory_mb)
    try:
        if task.network and (reason := backend.lacks(Ability.NETWORK)):
            raise Unsupported(f"it asks for a network, and {reason}")
        backend.prepare(image)
        _connect(backend, task.network)
    except Unsupported as refusal:
        backend.learn(unsupported_tasks=backend.facts.unsupported_tasks | {task.name: reason_in(refusal)})
        raise NotForThisImage from None


async def survey_task(backend: ProbedBackend, trial: Trial) -> None:
    """Only the first task's sandbox is asked, so it is held against that task's size."""
    if backend.surveyed is None:
        await backend.survey(trial)
        facts, site = backend.facts, backend.driver.site
        if misses_limit(facts.cpus_seen, site.cpus) or misses_limit(facts.memory_mb_seen, site.memory_mb):
            backend.note(Treatment.LIMITS_NOT_APPLIED)


def _connect(backend: ProbedBackend, wanted: bool | None) -> None:
    """A task that does not say gets a network where the backend has one."""
    try:
        backend.set_network(wanted is not False and not backend.lacks(Ability.NETWORK))
        if wanted is None and backend.lacks(Ability.NETWORK):
            backend.note(Treatment.NO_NETWORK)
    except Unsupported:
        if wanted:
            raise
        backend.set_network(False)
        backend.note(Treatment.NO_NETWORK)


async def _read_reward(trial: Trial, verification: Operation) -> None:
    answer = await trial.ask(READ_REWARD, "the reward could not be read")
    try:
        verification.reward = reward_in(answer.output)
    except DriverError as error:
        trial.fail(str(error))
