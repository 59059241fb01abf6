"""Options that several commands share."""

from typing import Annotated

import typer

HostsOption = Annotated[
    str | None,
    typer.Option(
        metavar="HOST,...", help="Generate the load on a remote backend from the workers on these hosts."
    ),
]
AllowReferenceOption = Annotated[
    bool,
    typer.Option(
        "--allow-reference",
        help="Allow a job's commands to run on a reference backend, which is not safe for hostile code.",
    ),
]
DetailsOption = Annotated[bool, typer.Option("--details", help="Also show every mark, with its cause.")]
# Each is text, so that the question alone checks it.
GpusOption = Annotated[str | None, typer.Option(metavar="N", help="The GPUs that the job holds.")]
PriceOption = Annotated[
    str | None,
    typer.Option(
        metavar="P", help="The price of a GPU hour, in any currency. With --gpus, it gives the cost per day."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def host_names(text: str | None) -> list[str]:
    return [] if text is None else [name.strip() for name in text.split(",")]


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
