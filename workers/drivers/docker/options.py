"""The `docker` driver's options."""

from pydantic import Field

from workers.drivers.contract import Options


class DockerOptions(Options):
    host: str = Field(
        "",
        pattern=r"^$|^(unix|tcp|ssh)://\S+$",
        description="The engine's unix://, tcp:// or ssh:// address. The default is DOCKER_HOST.",
    )
    runtime: str = Field(
        "",
        pattern=r"^\S*$",
        description="An OCI runtime that the engine has, such as runsc. The default is the engine's own.",
    )
    image: str = Field(
        "",
        pattern=r"^\S*$",
        description="An image that the engine has or can pull, to use instead of the run's image.",
    )
    network: str = Field(
        "",
        pattern=r"^$|^[A-Za-z0-9][A-Za-z0-9_.-]*$",
        description="The network that containers join when a suite asks for one. The default is bridge.",
    )
    resident_shell: bool = Field(
        False,
        description="Send commands to one shell kept in the container, as the reference backends do, "
        "instead of making three API calls for each.",
    )
