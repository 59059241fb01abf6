import gc
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Annotated

import typer
from django_typer.management import TyperCommand

from measurements.errors import InputError
from measurements.formats.files import ImportOptions, import_file


class Command(TyperCommand):
    help = "Store results from files: a samples CSV, ComputeSDK's results, or hyperfine's JSON."

    def handle(
        self,
        files: Annotated[
            list[Path], typer.Argument(metavar="FILE...", help="Each is stored whole or not at all.")
        ],
        metric: Annotated[str, typer.Option(metavar="NAME", help="The metric that hyperfine timed.")] = "",
        backend: Annotated[
            list[str] | None,
            typer.Option(metavar="NAME", help="A name for each of hyperfine's results, in order."),
        ] = None,
        credit: Annotated[str, typer.Option(help="Who made the results, where the file does not say.")] = "",
    ) -> None:
        options = ImportOptions(metric, backend or (), credit)
        refusals = []
        for path in files:
            try:
                with _opened(path) as file, _no_cycle_collection():
                    for stored in import_file(str(path), file, options):
                        self.stdout.write(f"{path}: {stored}")
            except InputError as error:
                refusals.append(str(error))
        if refusals:
            raise InputError("; ".join(refusals))


@contextmanager
def _no_cycle_collection() -> Iterator[None]:
    """Samples form no cycles, and looking through a million of them again and again is slow."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    with file:
        if file.seekable():
            yield file
            return
        # A pipe, as in `envtax import <(zcat samples.csv.gz)`, cannot be read twice.
        with TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            yield copy
