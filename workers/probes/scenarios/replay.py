"""`rollouts` with a job's recorded commands and waits. A model wrote those commands."""

import asyncio
import math
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial

from measurements.jobs.recording import RecordedRollout, RecordedStep, Recording
from measurements.samples import Family
from workers.drivers.contract import DriverError, Image, Unsupported
from workers.probes.backend.probed import ProbedBackend
from workers.probes.load.window import Window
from workers.probes.scenarios.agent_script import AgentScript, Step
from workers.probes.scenarios.harbor_task import READ_REWARD, reward_in
from workers.probes.scenarios.replay_settings import ReplaySettings
from workers.probes.scenarios.rollouts import TRIVIAL, RolloutsScenario
from workers.probes.scenarios.task_episode import NO_TASK_IMAGES, get_ready_for, survey_task
from workers.probes.suites.copied_files import Moment
from workers.probes.timing.delivery import Delivery, deliveries_of
from workers.probes.timing.operation import Operation
from workers.probes.timing.stopwatch import lead_ns, now_ns
from workers.probes.timing.threads import keep_ready
from workers.probes.timing.trial import Trial

NOT_ISOLATED = "it has no isolation, and a model wrote the job's commands"
NOT_ALLOWED = "a reference backend is not a security boundary, and a model wrote the job's commands"
# A command that the job did not see end may be a server. It is stopped after Terminus-2's longest wait.
UNENDED_SECONDS = 60
# A slower backend must have time for the job's longest command.
DEADLINE_TIMES_RECORDED = 10
ANY_STATUS = range(256)


class ReplayScenario(RolloutsScenario):
    @property
    def _replay(self) -> ReplaySettings:
        assert self.settings.replay
        return self.settings.replay

    @property
    def _recording(self) -> Recording:
        assert self._replay.recording
        return self._replay.recording

    def has_steps_for(self, backend: ProbedBackend, images: list[Image]) -> bool:
        return True

    def why_not(self, backend: ProbedBackend, images: list[Image]) -> str | None:
        if self._replay.recording is None:
            return "its job has been deleted"
        if backend.driver.shares_host_files:
            return NOT_ISOLATED
        if backend.driver.family is Family.REFERENCE and not self._recording.allows_reference:
            return NOT_ALLOWED
        if self._replay.tasks and not backend.driver.uses_store:
            return f"{NO_TASK_IMAGES}; to use its own, run `envtax measure NAME --job ID --image standard`"
        return super().why_not(backend, images)

    def get_ready(self, backend: ProbedBackend, image: Image) -> None:
        if task := next((task for task in self._replay.tasks if task.image == image.name), None):
            return get_ready_for(task, backend, image, self.suite.sandbox)
        return super().get_ready(backend, image)

    def deadline_seconds(self, backend: ProbedBackend) -> float:
        return self._deadline_seconds

    @cached_property
    def _deadline_seconds(self) -> float:
        recorded = (
            step.seconds or 0 for each in self._recording.rounds for one in each for step in one.steps
        )
        return max(
            self.settings.deadline_seconds,
            2 * UNENDED_SECONDS,
            DEADLINE_TIMES_RECORDED * max(recorded, default=0),
            *(task.deadline_seconds or 0 for task in self._replay.tasks),
        )

    def warm_up(self, backend: ProbedBackend) -> str:
        """No recorded command runs until a sandbox has shown that it cannot see this host."""

        async def look(trial: Trial) -> None:
            await trial.start()
            await survey_task(backend, trial)

        if backend.surveyed is None:
            [trial] = backend.run_trials(look, self.deadline_seconds(backend))
            if backend.surveyed is None:
                raise DriverError(f"its isolation could not be checked: {trial.fault}")
        if backend.surveyed.sees_host:
            raise Unsupported(NOT_ISOLATED)
        return super().warm_up(backend)

    @cached_property
    def agent(self) -> AgentScript:
        """For the warm-up, in which no recorded command runs."""
        return TRIVIAL

    def try_verifier_untouched(self, backend: ProbedBackend) -> None:
        """No reward is expected of a replay."""

    async def load(self, window: Window) -> None:
        """Each rollout once, through the job's slots and start limit. A capacity search repeats them."""
        _ = self._task_deliveries
        if self.window_for_life:
            return await super().load(window)
        rollouts = self._rollouts_of(window)
        size, starts = (
            self._recording.batch or len(rollouts),
            asyncio.Semaphore(self._recording.starts or self.at_once),
        )
        for first in range(0, len(rollouts), size):
            keep_ready(self.at_once)
            waiting, at_ns = iter(rollouts[first : first + size]), now_ns() + lead_ns(self.at_once)
            slots = (self._work_through(window, waiting, starts, at_ns) for _ in range(self.at_once))
            await asyncio.gather(*slots)
        return None

    def _rollouts_of(self, window: Window) -> list[RecordedRollout]:
        return self._recording.rounds[window.turn.round % len(self._recording.rounds)]

    async def _work_through(
        self, window: Window, waiting: Iterator[RecordedRollout], starts: asyncio.Semaphore, at_ns: int
    ) -> None:
        for recorded in waiting:
            await window.trial(partial(_play_in_turn, self._agent_of(window, recorded), starts, at_ns))
            at_ns = now_ns()

    async def _rollout(self, window: Window, slot: int, nth: int, at_ns: int) -> Trial:
        rollouts = self._rollouts_of(window)
        agent = self._agent_of(window, rollouts[(nth * self.at_once + slot) % len(rollouts)])
        return await window.trial(
            partial(agent.play, at_ns=at_ns), nth if self.settings.synchronous else None
        )

    def _agent_of(self, window: Window, recorded: RecordedRollout) -> AgentScript:
        tasks = self._replay.tasks
        task = tasks[window.turn.round % len(tasks)] if tasks else None
        return AgentScript(
            steps=map(step_of, recorded.steps),
            verifier=task.verifier if task else None,
            deliveries=self._task_deliveries[task.name] if task else {},
            allowed=ANY_STATUS,
            carry_over=recorded.keeps_shell,
            score=_read_any_reward,
            memory_checked_after=(),
            is_rollout=True,
            is_private=True,
            speed=self._replay.speed,
            last_wait_seconds=recorded.last_wait_seconds,
        )

    @cached_property
    def _task_deliveries(self) -> dict[str, dict[Moment, Delivery]]:
        return {task.name: deliveries_of(task.files) for task in self._replay.tasks}


async def _play_in_turn(agent: AgentScript, starts: asyncio.Semaphore, at_ns: int, trial: Trial) -> None:
    """The wait for a turn to start is neither the backend's time nor our lateness."""
    must_wait = starts.locked()
    async with starts:
        await trial.start(now_ns() if must_wait else at_ns, proves=False)
    await agent.play_unchecked(trial)


async def _read_any_reward(trial: Trial, verification: Operation) -> None:
    if answer := await trial.read(lambda name: trial.driver.exec(name, READ_REWARD)):
        with suppress(DriverError):  # tests that write no reward are no fault of the backend's
            verification.reward = reward_in(answer.output)


def step_of(recorded: RecordedStep) -> Step:
    """Under `eval`, a command that does not parse cannot break the proof."""
    return Step(f"eval {shlex.quote(recorded.command)}", recorded.wait_seconds, partial(_in_bash, recorded))


def _limit(step: RecordedStep) -> float:
    """For a command with no status. If the job timed it, then the job may have stopped it at that time."""
    if step.timed_out and step.seconds:
        return max(0.1, round(step.seconds, 1))  # to `timeout`, 0 is no limit
    return math.ceil(max(UNENDED_SECONDS, step.seconds or 0))


def _in_bash(step: RecordedStep, command: str) -> str:
    """Agents write for Bash."""
    if step.exit_code is None:
        run = f"! command -v timeout >/dev/null || exec timeout -s KILL {_limit(step):g} $envtax_sh -c"
    else:
        run = '[ -n "$BASH_VERSION" ] || [ $envtax_sh = sh ] || exec bash -c'
    choose = "envtax_sh=sh; ! command -v bash >/dev/null || envtax_sh=bash"
    text = '"$envtax_text"'
    return f"envtax_text={shlex.quote(command)}; {choose}; {run} {text}; eval {text}"
