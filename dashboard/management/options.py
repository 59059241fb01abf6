"""The options by which `compare` and `tax` select a result."""

from typing import Annotated

import typer

RunOption = Annotated[
    str | None, typer.Option(metavar="ID", help="A run's ID or its start. Default: the board.")
]
BoardOption = Annotated[
    str | None, typer.Option(metavar="IDS", help="The board as it once stood, from a page's permanent link.")
]
SectionOption = Annotated[
    str | None,
    typer.Option(metavar="measured|elsewhere", help="`elsewhere` is the imported and uploaded results."),
]
ScenarioOption = Annotated[str | None, typer.Option(metavar="NAME", help="Default: warm.")]
CacheOption = Annotated[str | None, typer.Option(metavar="warm|cold", help="Default: warm.")]
ConcurrencyOption = Annotated[int | None, typer.Option(metavar="N", help="The size of a burst.")]
VariantOption = Annotated[str | None, typer.Option(metavar="NAME", help="A rate, a quota or a way to boot.")]
HostsOption = Annotated[
    str | None,
    typer.Option(metavar="HOST,...", help="Share the load on a remote backend among these hosts' workers."),
]
AllowReferenceOption = Annotated[
    bool,
    typer.Option(
        "--allow-reference",
        help="Agree to run a job's commands on a reference backend, which is no boundary for hostile code.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def host_names(text: str | None) -> list[str]:
    return [] if text is None else [name.strip() for name in text.split(",")]


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
