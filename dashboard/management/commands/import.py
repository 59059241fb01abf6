import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Annotated

import typer

from dashboard.management.base import EnvtaxCommand
from dashboard.management.options import flag
from measurements.errors import FieldErrors, InputError
from measurements.formats.files import ImportOptions, import_file
from measurements.jobs.logs import is_log
from workers.probes.timing.garbage import collector_paused


class Command(EnvtaxCommand):
    help = (
        "Import results from a samples CSV, ComputeSDK's results or hyperfine's JSON.\n\n"
        "If it refuses a file, it still stores the others, and exits with status 2."
    )

    def handle(
        self,
        files: Annotated[
            list[Path],
            typer.Argument(metavar="FILE...", help="Each file is imported completely or not at all."),
        ],
        metric: Annotated[str, typer.Option(metavar="NAME", help="The metric that hyperfine timed.")] = "",
        backend: Annotated[
            list[str] | None,
            typer.Option(metavar="NAME", help="A name for each of hyperfine's results, in order."),
        ] = None,
        credit: Annotated[
            str, typer.Option(help="Who to credit for the results, if the file does not say.")
        ] = "",
    ) -> None:
        options = ImportOptions(metric, backend or (), credit, flag)
        refusals = {}
        for path in files:
            try:
                with _opened(path) as file, collector_paused():
                    for stored in import_file(str(path), file, options):
                        self.write(f"{path}: {stored}")
            except InputError as error:
                audit = shlex.join(["envtax", "audit", str(path)])
                a_log = f"{path}: this is the log of a training or evaluation run; use: {audit}"
                refusals[str(path)] = a_log if is_log(path) else str(error)
        if refusals:
            raise FieldErrors(refusals)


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
