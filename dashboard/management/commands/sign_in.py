from typing import Annotated

import typer

from dashboard.installation.environment import public_address
from dashboard.management.base import EnvtaxCommand
from dashboard.pages.sign_in import sign_in_path
from measurements.errors import InputError


class Command(EnvtaxCommand):
    help = "Print a link that signs you in as staff. It works once and expires after an hour."

    def handle(
        self,
        url: Annotated[
            str,
            typer.Option(help="The dashboard's address. Default: ENVTAX_URL, or else http://127.0.0.1:8000."),
        ] = "",
    ) -> None:
        public = public_address()
        url = url or (public.geturl() if public else "http://127.0.0.1:8000")
        if not url.startswith(("http://", "https://")):
            raise InputError("--url must start with http:// or https://")
        self.stdout.write(url.rstrip("/") + sign_in_path())
