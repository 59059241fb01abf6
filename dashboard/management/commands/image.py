"""`envtax image`: the images that local backends can be measured on."""

from functools import partial
from typing import Annotated

from django.conf import settings
from django_typer.management import TyperCommand, command
from typer import Argument, Option

from dashboard.management.terminal.step_display import step_display
from measurements.units import size
from workers.images.library import Library
from workers.images.sources import read_source

Name = Annotated[str, Argument(help="The name that `measure --image` and suites use.")]


class Command(TyperCommand):
    help = "Add, list and remove the images that local backends start from."

    @property
    def library(self) -> Library:
        return Library(settings.IMAGE_LIBRARY)

    @command()
    def add(
        self,
        name: Name,
        source: Annotated[
            str, Argument(help="An image in the Docker Engine, a `docker save` or OCI archive, or a folder.")
        ],
        user: Annotated[
            str, Option(help="Run commands as USER or USER:GROUP, instead of the image's own USER.")
        ] = "",
    ) -> None:
        """Copy an image into the library."""
        with step_display() as announce:
            self.library.add(name, partial(read_source, source, announce=announce, user=user), announce)
        self.stdout.write(self._describe(name))

    @command(name="list")
    def list_images(self) -> None:
        """Show each image's layers, size and digest."""
        names = self.library.names()
        for name in names:
            self.stdout.write(self._describe(name, max(map(len, names))))

    @command()
    def remove(self, name: Name) -> None:
        """Delete an image's files. Its results are kept. The standard image is rebuilt when needed."""
        self.library.remove(name)
        self.stdout.write(f"Removed {name}.")

    def _describe(self, name: str, width: int = 0) -> str:
        image = self.library.find(name)
        if image is None:
            return f"{name:{width}}  built on first use"
        layers = "1 layer " if len(image.layers) == 1 else f"{len(image.layers)} layers"
        return f"{name:{width}}  {layers:>9}  {size(image.unpacked_bytes):>8} unpacked  {image.digest}"
