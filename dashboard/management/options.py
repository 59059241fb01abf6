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
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def host_names(text: str | None) -> list[str]:
    return [] if text is None else [name.strip() for name in text.split(",")]


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
