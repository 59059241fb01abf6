import sys
from pathlib import Path
from typing import Annotated

from django.conf import settings
from django_typer.management import TyperCommand
from typer import Argument

from dashboard.installation.moving import move


class Command(TyperCommand):
    help = "Copy a SQLite database into the new PostgreSQL database that DATABASE_URL names."

    def handle(
        self,
        file: Annotated[
            Path | None, Argument(help="The SQLite file. Default: the one in the data folder.")
        ] = None,
    ) -> None:
        file = file or settings.ENVTAX_HOME / "envtax.sqlite3"
        move(file, lambda table, rows: print(f"{table}: {rows:,} rows", file=sys.stderr))
        self.stdout.write(f"Copied {file} into PostgreSQL. Keep DATABASE_URL set from now on.")
