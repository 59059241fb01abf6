"""The model's side of an iteration. We cannot measure it, so the user states it."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from measurements.errors import InputError, wording

if TYPE_CHECKING:  # the probe reads this module, and starts faster without numpy
    from measurements.statistics.costs import Costs

# Each is far past any real training loop, and inside the range where the integration is accurate.
MAX_TURNS = 10_000
MAX_COMMANDS_PER_TURN = 1000
MAX_MODEL_SECONDS = 3600
MAX_SPREAD = 5
MAX_TRAIN_SECONDS = 86_400
MAX_ROLLOUTS = 100_000

Model = TypeVar("Model", bound=BaseModel)


def checked(model: type[Model], values: Mapping[str, object], spelled: Callable[[str], str]) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = [f"{spelled(str(fault['loc'][0]))} {wording(fault)}" for fault in error.errors()]
        raise InputError("; ".join(faults)) from None


class Profile(BaseModel):
    """The defaults are assumptions. They are asynchronous, as that alone needs no trials under load."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, protected_namespaces=())

    turns: int = Field(
        default=20,
        ge=1,
        le=MAX_TURNS,
        title="Turns per rollout",
        description="How often the model replies in a rollout.",
    )
    model_seconds: float = Field(
        default=2,
        ge=0,
        le=MAX_MODEL_SECONDS,
        title="Model seconds per turn",
        description="The time that the model takes to reply.",
    )
    spread: float = Field(
        default=0.5,
        ge=0,
        le=MAX_SPREAD,
        title="Spread",
        description="The standard deviation of a rollout's model time, divided by its mean.",
    )
    train_seconds: float = Field(
        default=0,
        ge=0,
        le=MAX_TRAIN_SECONDS,
        title="Training seconds per step",
        description="The time spent training after a step's rollouts end.",
    )
    rollouts: int = Field(
        default=1,
        ge=1,
        le=MAX_ROLLOUTS,
        title="Rollouts per step",
        description="A step waits for its slowest rollout. Use 1 for asynchronous training.",
    )
    cold_share: float = Field(
        default=0,
        ge=0,
        le=1,
        title="Cold share",
        description="The share of starts whose image is not yet on the host, from 0 to 1.",
    )
    commands_per_turn: float = Field(
        default=1,
        ge=0,
        le=MAX_COMMANDS_PER_TURN,
        title="Commands per turn",
        description="The mean number of commands in a turn, such as 1.5.",
    )

    def commands(self, costs: "Costs") -> float:
        """How many times a rollout pays for the mean command of these trials."""
        return 1 if costs.runs_once else self.turns * self.commands_per_turn

    def added(self) -> float:
        """The seconds by which a rollout's own work exceeds what was measured."""
        return 0

    def changed(self, **values: float | None) -> "Profile":
        """A checked copy. None leaves a value as it is."""
        given = {name: value for name, value in values.items() if value is not None}
        return checked(type(self), dict(self) | given, str)

    def __str__(self) -> str:
        turns = "1 turn" if self.turns == 1 else f"{self.turns} turns"
        rollouts = "1 rollout (asynchronous)" if self.rollouts == 1 else f"{self.rollouts} rollouts"
        commands = "" if self.commands_per_turn == 1 else f" and {self.commands_per_turn:g} commands"
        return (
            f"{turns} of {self.model_seconds:g} s model time{commands}, spread {self.spread:g}, "
            f"{self.train_seconds:g} s of training, {rollouts}, {self.cold_share * 100:g}% cold starts"
        )


class JobProfile(Profile):
    added_seconds: float = Field(exclude=True)

    def added(self) -> float:
        return self.added_seconds


DEFAULT_PROFILE = Profile()
