"""Options that several commands share."""

from typing import Annotated

import typer

RunOption = Annotated[
    str | None,
    typer.Option(
        metavar="ID", help="A run's ID, or its first few characters. Default: each backend's latest result."
    ),
]
BoardOption = Annotated[
    str | None,
    typer.Option(
        metavar="IDS",
        help="Use the same results as a page's permanent link. Copy the value of `board` from the link.",
    ),
]
SectionOption = Annotated[
    str | None,
    typer.Option(
        metavar="measured|elsewhere",
        help="Use results measured here, which is the default, or imported and uploaded ones.",
    ),
]
ScenarioOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Such as cold, burst or episode. Default: warm, or cold with --cache cold, "
        "or burst with a concurrency over 1.",
    ),
]
CacheOption = Annotated[
    str | None,
    typer.Option(metavar="warm|cold", help="Whether the image was already on the node. Default: warm."),
]
ConcurrencyOption = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        help="The number of sandboxes at once, for burst or rollouts. "
        "Default: the one that most backends have.",
    ),
]
VariantOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The scenario's variant, such as an arrival rate, a quota or a boot method. "
        "Default: the one that most backends have.",
    ),
]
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
