import re
from datetime import timedelta
from typing import Annotated

from django.utils import timezone
from django_typer.management import TyperCommand
from typer import Option

from measurements.errors import InputError
from measurements.pruning import prune

# No months: "m" would be minutes to some, and what is dropped cannot be brought back.
_HOURS = {"h": 1, "d": 24, "w": 7 * 24}


class Command(TyperCommand):
    help = "Drop the raw samples of old runs. Summaries stay, and so does all that a claim cites."

    def handle(
        self,
        older_than: Annotated[str, Option(metavar="AGE", help="Since the run ended: 36h, 90d or 12w.")],
        dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
    ) -> None:
        if not (age := re.fullmatch("([0-9]{1,5})([hdw])", older_than)):
            raise InputError(f"the age {older_than!r} must look like 36h, 90d or 12w, in at most five digits")
        done = prune(timezone.now() - timedelta(hours=int(age[1]) * _HOURS[age[2]]), dry_run)
        self.stdout.write(
            f"{'Would drop' if dry_run else 'Dropped'} {done.samples:,} samples of {done.runs:,} run(s). "
            f"Kept as evidence: {done.kept_as_evidence:,} run(s)."
        )
