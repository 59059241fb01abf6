from typing import Any

from django.core.management.commands import flush

from measurements.claims.guard import unguarded


class Command(flush.Command):
    """On SQLite, Django empties tables in any order, and the guard would refuse samples before citations."""

    def handle(self, *args: Any, **options: Any) -> None:
        with unguarded(options["database"]):
            super().handle(*args, **options)
