"""`episode`: a scripted agent's tool calls on a real repository, then a verifier."""

from collections.abc import Collection
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from measurements.samples import Case
from measurements.scenarios import ScenarioKind
from workers.drivers.contract import Image
from workers.probes.backend import ProbedBackend
from workers.probes.exit_statuses import KILLED, NOT_RUN
from workers.probes.proof import Proof
from workers.probes.scenarios.base import Scenario
from workers.probes.settings import ScenarioSettings
from workers.probes.trial import Operation, Trial, TrialFailed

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

Command = Annotated[str, Field(min_length=1, max_length=20_000, pattern=r"^[^\x00]*$")]


class Episode(ScenarioSettings):
    caches: list[Literal["warm", "cold"]] = Field(["warm", "cold"], min_length=1)
    steps: list[Command] = Field([], max_length=1000)
    verifier: Command | None = None
    reward: Literal[0, 1, "any"] = 1
    allowed_exit_codes: list[Annotated[int, Field(ge=0, le=255)]] | None = None

    CHOOSE_CASES = ("caches",)

    @field_validator("allowed_exit_codes")
    @classmethod
    def _in_one_spelling(cls, codes: list[int] | None) -> list[int] | None:
        """So that suites that allow the same statuses are ranked together."""
        return sorted(set(codes or ())) or None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.steps) != bool(self.verifier):
            raise ValueError("give both `steps` and `verifier`, or neither for the standard episode")
        return self


class EpisodeScenario(Scenario[Episode]):
    settings_type = Episode

    @classmethod
    def cases_by_stage(cls, kind: ScenarioKind, settings: Episode) -> list[list[Case]]:
        return [[Case(kind.name, cache)] for cache in dict.fromkeys(settings.caches)]

    def why_not(self, backend: ProbedBackend, images: list[Image]) -> str | None:
        on_standard_image = backend.driver.takes_images and [image.name for image in images] == ["standard"]
        if self.settings.steps or on_standard_image:
            return None
        return "the standard episode needs the standard image; a suite can give its own steps and verifier"

    def warm_up(self, backend: ProbedBackend) -> str:
        error = super().warm_up(backend)
        assert backend.image
        if self.settings.reward == 1 and backend.image.name not in backend.untouched_rewards:
            [trial] = backend.run_trials(self._verify_untouched, self.deadline_seconds(backend))
            backend.untouched_rewards[backend.image.name] = trial.operations[-1].reward
        return error

    def warm_up_script(self, trial: Trial) -> None:
        super().warm_up_script(trial)
        if self.case.cache == "warm":  # a lazy backend is warm only for the files that it has touched
            self._act(trial)
            self._verify(trial)

    def turn(self, backend: ProbedBackend) -> list[Trial]:
        assert backend.image
        # A first use has no warm-up, and so no such check.
        untouched_reward = backend.untouched_rewards.get(backend.image.name, 0)

        def script(trial: Trial) -> None:
            trial.start()
            trial.check_fresh()
            self._act(trial)
            reward = self._verify(trial).reward
            if untouched_reward is None:
                trial.fail("the verifier could not be run on an untouched sandbox, so it proves nothing")
            if untouched_reward == 1:
                trial.fail("the verifier gives a reward of 1 before any step, so it proves nothing")
            if self.settings.reward not in (reward, "any"):
                trial.fail(f"the verifier gave a reward of {reward:g}, not {self.settings.reward}")
            trial.teardown()

        return backend.run_trials(script, self.deadline_seconds(backend))

    def _verify_untouched(self, trial: Trial) -> None:
        trial.start()
        # A crash may be the very bug that the steps fix, and it earns no reward.
        self._verify(trial, also_allowed=KILLED)

    def _act(self, trial: Trial) -> None:
        for step in self.settings.steps or STEPS:
            _run(trial, "step", step, self.settings.allowed_exit_codes or ())

    def _verify(self, trial: Trial, also_allowed: Collection[int] = ()) -> Operation:
        allowed = {*also_allowed, *(self.settings.allowed_exit_codes or ())}
        operation = _run(trial, "verify", self.settings.verifier or VERIFIER, allowed)
        operation.reward = float(operation.exit_code == 0)
        return operation


def _run(trial: Trial, metric: str, work: str, allowed: Collection[int]) -> Operation:
    try:
        operation = trial.run(metric, Proof.after(work, allowed))
    except TrialFailed:
        _require_no_memory_kill(trial)  # which would explain the failure
        raise
    _require_no_memory_kill(trial)
    status = operation.exit_code
    if status in NOT_RUN and status not in allowed:
        trial.fail(f"a program was missing or could not be run (status {status})")
    if status in KILLED:
        # Its own proof may have died with it.
        proof, purpose = Proof.plain(), "the sandbox did not answer after a killed command"
        if fault := proof.fault(trial.ask(proof.command, purpose)):
            trial.fail(f"{purpose}: {fault}")
    return operation


def _require_no_memory_kill(trial: Trial) -> None:
    """The status need not show one: a pipeline or a test runner outlives its child."""
    if trial.read(trial.driver.memory_kills, "kills for memory could not be read"):
        trial.fail("; ".join(filter(None, ["out of memory: a process was killed", trial.fault])))


SCENARIO = EpisodeScenario
