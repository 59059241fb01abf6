from typing import Annotated

from typer import Argument

from dashboard.management.base import EnvtaxCommand
from dashboard.uploading import Destination
from measurements.models import Run


class Command(EnvtaxCommand):
    help = (
        "Send a stored run to another installation. The token comes from ENVTAX_TOKEN.\n\n"
        "Exits with status 2 if the token is missing or the server rejects the token or the run, "
        "and with status 1 if the server is unreachable or busy."
    )

    def handle(
        self,
        run: Annotated[str, Argument(help="The run's ID, or its first few characters.")],
        url: Annotated[str, Argument(help="The other installation, such as https://envtax.example.org.")],
    ) -> None:
        destination, chosen = Destination(url), Run.objects.by_prefix(run)
        destination.require_welcome()
        self.write(destination.send(chosen))
