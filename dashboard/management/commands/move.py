from pathlib import Path
from typing import Annotated

from django.conf import settings
from typer import Argument

from dashboard.installation.moving import move
from dashboard.management.base import EnvtaxCommand
from dashboard.presentation.wrapping import say


class Command(EnvtaxCommand):
    help = "Copy a SQLite database into the new PostgreSQL database that DATABASE_URL names."

    def handle(
        self,
        file: Annotated[
            Path | None, Argument(help="The SQLite file. Default: the one in the data folder.")
        ] = None,
    ) -> None:
        file = file or settings.ENVTAX_HOME / "envtax.sqlite3"
        move(file, lambda table, rows: say(f"{table}: {rows:,} rows"))
        self.write(f"Copied {file} into PostgreSQL. Keep DATABASE_URL set from now on.")
