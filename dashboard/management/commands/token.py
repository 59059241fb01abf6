from datetime import datetime
from typing import Annotated

from django.core.exceptions import ValidationError
from django_typer.management import command
from typer import Argument, Option

from dashboard.management.base import EnvtaxCommand
from dashboard.presentation.table import Table
from dashboard.presentation.wrapping import say
from measurements.errors import InputError
from measurements.models import Token


class Command(EnvtaxCommand):
    help = "Create, list and revoke the tokens that let others write through the API."

    @command()
    def add(
        self,
        holder: Annotated[str, Argument(help="Uploaded runs are credited to this name.")],
        reads_jobs: Annotated[
            bool,
            Option("--reads-jobs", help="Let it read every job and its commands, even unpublished jobs."),
        ] = False,
        runs_remote: Annotated[
            bool, Option("--runs-remote", help="Let it queue runs on remote backends, which may cost money.")
        ] = False,
    ) -> None:
        """Create a token and print it. It cannot be shown again."""
        token = Token(holder=holder.strip(), reads_jobs=reads_jobs, runs_remote=runs_remote)
        try:
            token.full_clean(exclude=["digest"])
        except ValidationError as error:
            raise InputError(f"holder: {' '.join(error.messages)}") from None
        secret = token.issue()
        say(f"This is token {token.pk}. Copy it now: it cannot be shown again.")
        self.stdout.write(secret)

    @command(name="list")
    def list_tokens(self) -> None:
        """Show each token's number, holder and dates."""
        rows = [
            (
                *(str(each.pk), each.holder, *map(_day, (each.created_at, each.used_at, each.revoked_at))),
                *("yes" if allowed else "no" for allowed in (each.reads_jobs, each.runs_remote)),
            )
            for each in Token.objects.all()
        ]
        headings = ["token", "holder", "created", "last used", "revoked", "reads jobs", "runs remote"]
        self.write(Table.of_text("", headings, rows))

    @command()
    def revoke(self, number: Annotated[int, Argument(help="See `envtax token list`.")]) -> None:
        """Revoke a token immediately. Whatever it uploaded is kept."""
        if not Token.objects.filter(pk=number).revoke():
            raise InputError(f"no active token has the number {number}; see envtax token list")
        self.stdout.write(f"Revoked token {number}.")


def _day(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d}" if moment else "-"
