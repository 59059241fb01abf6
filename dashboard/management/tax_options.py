"""The options that `tax` and `report` share."""

from collections.abc import Mapping
from typing import Annotated, Any

from typer import Argument, Option

from dashboard.presentation.tax.question import TaxQuestion, default_of

Backends = Annotated[list[str] | None, Argument(help="The backends to show. Default: all.")]
Profile = Annotated[str | None, Option(metavar="SLUG", help="Start from this named workload profile.")]
Job = Annotated[str | None, Option(metavar="ID", help="Take the workload from this audited job.")]
Turns = Annotated[int | None, Option(metavar="N", help=f"Turns per rollout. {default_of('turns')}")]
CommandsPerTurn = Annotated[
    float | None,
    Option(metavar="X", help=f"The mean number of commands in a turn. {default_of('commands_per_turn')}"),
]
ModelSeconds = Annotated[
    float | None, Option(metavar="S", help=f"Model seconds per turn. {default_of('model_seconds')}")
]
Spread = Annotated[
    float | None,
    Option(
        metavar="X",
        help=f"The standard deviation of a rollout's model time, divided by its mean. {default_of('spread')}",
    ),
]
TrainSeconds = Annotated[
    float | None, Option(metavar="S", help=f"Training seconds per step. {default_of('train_seconds')}")
]
Rollouts = Annotated[
    int | None,
    Option(metavar="N", help=f"Rollouts per step. Use 1 for asynchronous training. {default_of('rollouts')}"),
]
ColdShare = Annotated[
    float | None,
    Option(
        metavar="X",
        help=f"The share of starts that are cold, from 0 to 1. {default_of('cold_share')} "
        "With a cold cache, the default is 1.",
    ),
]
Gpus = Annotated[
    int | None, Option(metavar="N", help="The GPUs that wait for a step. Shows GPU hours saved.")
]
Price = Annotated[
    float | None, Option(metavar="P", help="GPU price per hour. With --gpus, shows money saved.")
]
PerMinute = Annotated[
    float | None,
    Option(metavar="N", help="Rollouts per minute in asynchronous training. Shows the hosts needed."),
]


def question_of(arguments: Mapping[str, Any]) -> TaxQuestion:
    """From a command's `locals()`. Typer has checked their types."""
    return TaxQuestion.model_construct(**{name: arguments[name] for name in TaxQuestion.model_fields})
