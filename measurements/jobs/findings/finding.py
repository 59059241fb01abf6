from typing import Any, Literal

from pydantic import Field

from measurements.statistics.summary_part import SummaryPart

MOST_NAMED = 3
# One page of a job's timeline.
MOST_LINKED = 40

Kind = Literal[
    "slots", "starts", "crowding", "timeout", "stragglers", "task", "command", "constant", "phase", "lost"
]


class FindingFigures(SummaryPart):
    kind: Kind
    text: str
    command: str = Field("", description="The program that the text is about. Only staff see it.")
    phase: str = Field("", description="Where the time went, if it went into one phase.")
    seconds: float = Field(description="What the problem took, summed over rollouts.")
    saved: float | None = Field(None, description="The share of the job's time that fixing it would save.")
    is_upper_bound: bool = True
    change: dict[str, Any] = Field({}, description="The fix, if `envtax plan --set` has a name for it.")
    rollouts: int = Field(0, description="How many it affects.")


class Finding(FindingFigures):
    rollout_keys: list[str] = []
    """The worst few, and the worst first."""
