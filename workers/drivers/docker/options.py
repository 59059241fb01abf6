"""The `docker` driver's options."""

from pydantic import Field

from workers.drivers.contract import Options


class DockerOptions(Options):
    host: str = Field(
        "",
        pattern=r"^$|^(unix|tcp|ssh)://\S+$",
        description="The engine's unix://, tcp:// or ssh:// address. Blank follows DOCKER_HOST.",
    )
    runtime: str = Field(
        "",
        pattern=r"^\S*$",
        description="An OCI runtime that the engine knows, such as runsc. Blank is its default.",
    )
    image: str = Field(
        "",
        pattern=r"^\S*$",
        description="An image that the engine has or can pull, in place of the run's image.",
    )
    network: str = Field(
        "",
        pattern=r"^$|^[A-Za-z0-9][A-Za-z0-9_.-]*$",
        description="The engine's network that containers join where a suite asks for one. Blank is bridge.",
    )
    resident_shell: bool = Field(
        False,
        description="Send commands to one shell kept in the container, as the reference backends do, "
        "instead of making three API calls for each.",
    )
