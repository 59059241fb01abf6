"""What a replay runs: recorded rollouts, cut down to their waits and commands."""

from typing import Self

from pydantic import BaseModel

from measurements.jobs.rollout import LONGEST_COMMAND, WAITS, Rollout, Span


def is_replayable(span: Span) -> bool:
    """An agent's command that was stored whole."""
    return span.phase == "exec" and 0 < len(span.command) <= LONGEST_COMMAND


class RecordedStep(BaseModel):
    wait_seconds: float
    """For the model and in sleeps, since the command before."""
    command: str
    seconds: float | None
    exit_code: int | None


class RecordedRollout(BaseModel):
    steps: list[RecordedStep]
    last_wait_seconds: float
    keeps_shell: bool
    seconds: dict[str, float]
    """By phase, for those that the job recorded."""
    reward: float | None

    @classmethod
    def of(cls, rollout: Rollout) -> Self:
        steps, waited = [], 0.0
        for span in rollout.spans:
            if span.phase in WAITS:
                waited += span.seconds or 0
            elif is_replayable(span):
                steps.append(
                    RecordedStep(
                        wait_seconds=waited,
                        command=span.command,
                        seconds=span.seconds,
                        exit_code=span.exit_code,
                    )
                )
                waited = 0
        return cls(
            steps=steps,
            last_wait_seconds=waited,
            keeps_shell=rollout.keeps_shell,
            seconds=rollout.seconds(),
            reward=rollout.reward,
        )

    @property
    def wait_seconds(self) -> float:
        return sum(step.wait_seconds for step in self.steps) + self.last_wait_seconds


class Recording(BaseModel):
    rounds: list[list[RecordedRollout]]
    """A backend runs one image at a time, so each image has a round. Its rollouts start in this order."""
    batch: int | None = None
    """Where the job has iterations: so many start together, and the next wait for the slowest."""
    stands_for: int
    """How many of the job's rollouts these were chosen from."""
    allows_reference: bool = False
