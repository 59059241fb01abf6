"""`envtax publish`: the public pages as a static site."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dashboard.management.base import EnvtaxCommand
from dashboard.presentation.wrapping import say
from dashboard.site.publisher import PAGES_PER_KIND, publish


class Command(EnvtaxCommand):
    help = "Copy the public pages and their downloads into a static site that needs no server."

    def handle(
        self,
        folder: Annotated[Path, Argument(help="A new or empty folder, or one that you published to before.")],
        pages: Annotated[int, Option(min=1, help="How many pages of each kind to copy.")] = PAGES_PER_KIND,
    ) -> None:
        if sys.stderr.isatty():
            say("Copying the pages...")
        publication = publish(folder, pages)
        for reason in publication.left_out:
            say(f"Left out: {reason}")
        self.write(f"Wrote {len(publication.files)} files. Open {folder / 'index.html'}")
