from typing import Annotated

from django_typer.management import TyperCommand
from typer import Argument

from dashboard.uploading import Destination
from measurements.models import Run


class Command(TyperCommand):
    help = "Send a stored run to another installation. The token comes from ENVTAX_TOKEN."

    def handle(
        self,
        run: Annotated[str, Argument(help="Its ID, or the start of it.")],
        url: Annotated[str, Argument(help="Such as https://envtax.example.org.")],
    ) -> None:
        destination, chosen = Destination(url), Run.objects.by_prefix(run)
        destination.require_welcome()
        self.stdout.write(destination.send(chosen))
