from typing import Annotated

from django_typer.management import TyperCommand
from typer import Argument

from dashboard.uploading import Destination
from measurements.models import Run


class Command(TyperCommand):
    help = "Send a stored run to another installation. The token comes from ENVTAX_TOKEN."

    def handle(
        self,
        run: Annotated[str, Argument(help="The run's ID, or its first few characters.")],
        url: Annotated[str, Argument(help="The other installation, such as https://envtax.example.org.")],
    ) -> None:
        destination, chosen = Destination(url), Run.objects.by_prefix(run)
        destination.require_welcome()
        self.stdout.write(destination.send(chosen))
