"""What `episode` and `rollouts` share: the settings of a scripted agent, and the reward that it must earn."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, field_validator, model_validator

from measurements.recorded.conditions import Check, setting_text
from workers.drivers.contract import Ability, Image
from workers.images.standard import STANDARD
from workers.probes.backend.probed import ProbedBackend
from workers.probes.scenarios.agent_script import AgentScript, Step, score_by_status
from workers.probes.scenarios.base import Scenario
from workers.probes.suites.copied_files import CopiedFiles
from workers.probes.suites.settings import WITHOUT_NUL, ScenarioSettings
from workers.probes.timing.delivery import deliveries_of
from workers.probes.timing.exit_statuses import KILLED
from workers.probes.timing.operation import Operation
from workers.probes.timing.trial import Trial

# The standard episode. The image's repository has one bug: a span inside another cuts that one short.
STEPS = (
    "git log --oneline && ls",
    "grep -rn 'def merge' --include='*.py' .",
    "cat timeslots/schedule.py",
    "python3 -m timeslots 09:00-17:00 09:00-12:00 10:00-10:30",
    "sed -i 's/Span(last.start, span.end)/Span(last.start, max(last.end, span.end))/' timeslots/schedule.py",
    "python3 -m unittest tests.test_schedule",
    "git diff",
)
VERIFIER = "python3 -m unittest"

Command = Annotated[str, Field(min_length=1, max_length=20_000), *WITHOUT_NUL]
# False becomes None, so that a suite that spells out the default is ranked with one that does not.
Switch = Annotated[bool | None, AfterValidator(lambda is_on: is_on or None)]


class Agent(ScenarioSettings):
    steps: list[Command] = Field([], max_length=1000)
    verifier: Command | None = None
    reward: Literal[0, 1, "any"] = 1
    allowed_exit_codes: list[Annotated[int, Field(ge=0, le=255)]] | None = None
    carry_over: Switch = None
    files: CopiedFiles = None
    network: Switch = None

    @field_validator("allowed_exit_codes")
    @classmethod
    def _in_one_spelling(cls, codes: list[int] | None) -> list[int] | None:
        """So that suites that allow the same statuses are ranked together."""
        return sorted(set(codes or ())) or None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.steps) != bool(self.verifier):
            raise ValueError("give both `steps` and `verifier`, or neither for the standard episode")
        if self.files and not self.steps:
            raise ValueError("`files` requires the suite's own `steps` and `verifier`")
        for file in self.files or ():
            if isinstance(file.before, int) and file.before > len(self.steps):
                raise ValueError(
                    f"a file is copied before step {file.before}, but the last step is {len(self.steps)}"
                )
        return self


AgentT = TypeVar("AgentT", bound=Agent)


class AgentScenario(Scenario[AgentT]):
    @property
    def steps(self) -> list[str]:
        return self.settings.steps or list(STEPS)

    @property
    def verifier(self) -> str:
        return self.settings.verifier or VERIFIER

    @property
    def needs_network(self) -> bool:
        return bool(self.settings.network)

    @cached_property
    def agent(self) -> AgentScript:
        """Each step once, with no wait."""
        settings = self.settings
        return AgentScript(
            steps=[Step(work) for work in self.steps],
            verifier=self.verifier,
            deliveries=deliveries_of(settings.files or ()),
            allowed=settings.allowed_exit_codes or (),
            carry_over=bool(settings.carry_over),
        )

    @cached_property
    def _verification(self) -> str:
        """All that the reward of an untouched sandbox depends on, but for its image."""
        return setting_text([self.verifier, self.settings.model_dump(include={"files", "network"})])

    def why_not(self, backend: ProbedBackend, images: list[Image]) -> str | None:
        if backend.driver.shares_host_files and any(
            file.target.startswith("/") for file in self.settings.files or ()
        ):
            return "a file's `target` is absolute, so this backend would write the file on the host itself"
        if self.needs_network and (reason := backend.driver.why_not(Ability.NETWORK)):
            return f"the suite asks for a network, and {reason}"
        return None

    def has_steps_for(self, backend: ProbedBackend, images: list[Image]) -> bool:
        on_standard_image = backend.driver.takes_images and [image.name for image in images] == [STANDARD]
        return bool(self.settings.steps) or on_standard_image

    def try_verifier_untouched(self, backend: ProbedBackend) -> None:
        """Once for each image, since a verifier that passes with no step proves nothing."""
        assert backend.image
        key = (backend.image.name, self._verification)

        async def script(trial: Trial) -> None:
            await trial.start()
            for number in range(1, len(self.steps) + 1):
                await self.agent.deliver(trial, number)
            # A crash may be the very bug that the steps fix, and it earns no reward.
            await replace(self.agent, allowed={*KILLED, *self.agent.allowed}).verify(trial)

        if self.settings.reward == 1 and backend.untouched_rewards.get(key) is None:
            [trial] = backend.run_trials(script, self.deadline_seconds(backend))
            backend.untouched_rewards[key] = trial.operations[-1].reward

    async def require_reward(self, backend: ProbedBackend, trial: Trial, verification: Operation) -> None:
        assert backend.image
        await score_by_status(trial, verification)
        # A first use has no warm-up, and so no try on an untouched sandbox.
        untouched_reward = backend.untouched_rewards.get((backend.image.name, self._verification), 0)
        if untouched_reward is None:
            trial.unverified[Check.REWARD] = "the verifier could not be run on an untouched sandbox"
        if untouched_reward == 1:
            trial.fail("the verifier gives a reward of 1 before any step, so it proves nothing")
        if self.settings.reward not in (verification.reward, "any"):
            trial.fail(f"the verifier gave a reward of {verification.reward:g}, not {self.settings.reward}")
