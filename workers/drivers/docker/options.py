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
    resident_shell: bool = Field(
        False,
        description="Send commands to one shell kept in the container, as the reference backends do, "
        "instead of making three API calls for each.",
    )
