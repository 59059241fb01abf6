"""`envtax publish`: the public pages as a static site."""

import sys
from pathlib import Path
from typing import Annotated

from django_typer.management import TyperCommand
from typer import Argument, Option

from dashboard.site.publisher import PAGES_PER_KIND, publish


class Command(TyperCommand):
    help = "Write the public pages, charts, ledger and CSV as a site that opens from disk or any static host."

    def handle(
        self,
        folder: Annotated[Path, Argument(help="New, empty, or published to before.")],
        pages: Annotated[int, Option(min=1, help="How many pages of each kind to copy.")] = PAGES_PER_KIND,
    ) -> None:
        if sys.stderr.isatty():
            print("Copying the pages...", file=sys.stderr)
        publication = publish(folder, pages)
        for reason in publication.left_out:
            print(f"Left out: {reason}", file=sys.stderr)
        self.stdout.write(f"Wrote {len(publication.files)} files. Open {folder / 'index.html'}")
