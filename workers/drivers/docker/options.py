"""The `docker` driver's options."""

from typing import Annotated

from pydantic import Field

from measurements.text import must
from workers.drivers._options import Word
from workers.drivers.contract import Options

_Address = Annotated[
    str,
    Field(pattern=r"^$|^(unix|tcp|ssh)://\S+$"),
    must("start with unix://, tcp:// or ssh://, and contain no spaces"),
]
_NetworkName = Annotated[
    str,
    Field(pattern=r"^$|^[A-Za-z0-9][A-Za-z0-9_.-]*$"),
    must("be a network's name: a letter or digit, followed by letters, digits and _.-"),
]


class DockerOptions(Options):
    host: _Address = Field(
        "",
        description="The engine's unix://, tcp:// or ssh:// address. The default is DOCKER_HOST.",
    )
    runtime: Word = Field(
        "",
        description="An OCI runtime that the engine has, such as runsc. The default is the engine's own.",
    )
    image: Word = Field(
        "",
        description="An image that the engine has or can pull, to use instead of the run's image.",
    )
    network: _NetworkName = Field(
        "",
        description="The network that containers join when a suite asks for one. The default is bridge.",
    )
    resident_shell: bool = Field(
        False,
        description="Send commands to one shell kept in the container, as the reference backends do, "
        "instead of making three API calls for each.",
    )
