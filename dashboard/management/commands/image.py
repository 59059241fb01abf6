"""`envtax image`: the images that local backends can be measured on."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated

from django.conf import settings
from django_typer.management import command
from typer import Argument, Option

from dashboard.management.base import EnvtaxCommand
from dashboard.presentation.table import Cell, Row, Table
from dashboard.presentation.wrapping import say
from measurements.units import size
from workers.images.library import Library
from workers.images.sources import read_source

Name = Annotated[str, Argument(help="The name that `measure --image` and suites use.")]


class Command(EnvtaxCommand):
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
        self.library.add(name, partial(read_source, source, announce=say, user=user), say)
        self._show([name])

    @command(name="list")
    def list_images(self) -> None:
        """Show each image's layers, size and digest."""
        self._show(self.library.names())

    @command()
    def remove(self, name: Name) -> None:
        """Delete an image's files. Its results are kept. The standard image is rebuilt when needed."""
        self.library.remove(name)
        self.write(f"Removed {name}.")

    def _show(self, names: Iterable[str]) -> None:
        rows = [
            Row(name, [Cell(str(len(image.layers))), Cell(size(image.unpacked_bytes)), Cell(image.digest)])
            if (image := self.library.find(name))
            else Row(name, why_empty="built on first use")
            for name in names
        ]
        self.write(Table("", ["layers", "unpacked", "digest"], rows, corner="image"))
