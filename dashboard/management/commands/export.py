import sys
from contextlib import closing
from typing import Annotated

import typer
from django_typer.management import TyperCommand

from measurements.formats.cells import BYTE_ORDER_MARK
from measurements.formats.samples_export import samples_csv
from measurements.formats.scope import Scope
from measurements.formats.summary_export import summary_csv


class Command(TyperCommand):
    help = "Write samples, or their summary, to standard output as CSV."

    def handle(
        self,
        run: Annotated[
            list[str] | None, typer.Option(metavar="ID", help="Only this run. The default is every run.")
        ] = None,
        summary: Annotated[bool, typer.Option("--summary", help="One row a metric, not a sample.")] = False,
        bom: Annotated[
            bool, typer.Option("--bom", help="Start with a byte-order mark, which Excel needs to see UTF-8.")
        ] = False,
    ) -> None:
        scope = Scope.parse({"run": run or []})
        if not summary and (pruned := scope.pruned_runs()):
            print(f"Left out: {pruned:,} pruned run(s). --summary still has their figures.", file=sys.stderr)
        # Bytes, so that neither the locale nor the platform's line ending changes the file.
        output = sys.stdout.buffer
        output.write(BYTE_ORDER_MARK if bom else b"")
        with closing((summary_csv if summary else samples_csv)(scope)) as chunks:
            output.writelines(chunks)
