"""Sends a stored run to another installation."""

import json
import re
from http import HTTPStatus
from pathlib import Path
from typing import Any

import httpx
from django.conf import settings
from django.contrib.auth.models import AnonymousUser

from dashboard.presentation.backends.options import WITHHELD, visible_options
from dashboard.presentation.wrapping import printable
from measurements.errors import InputError
from measurements.formats.storage import document_of
from measurements.formats.text_file import MEGABYTE
from measurements.models import Run
from measurements.recorded.messages import masked_messages
from workers.host.own_settings import setting
from workers.runs.masking import mask_with

# A run is checked and stored within one request, which must end before a web server gives up on it.
MAX_RUN_BYTES = 50 * MEGABYTE
TOO_LARGE = (
    f"an uploaded run is limited to {MAX_RUN_BYTES // MEGABYTE} MB of JSON; "
    "use envtax export and envtax import for a larger one"
)
TIMEOUT = httpx.Timeout(300, connect=15)
QUOTED_CHARACTERS = 400
# The token or the run itself is wrong, so trying again cannot help.
_BAD_INPUT = (
    HTTPStatus.UNAUTHORIZED,
    HTTPStatus.CONFLICT,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)

_PATH = re.compile(r"(?<![\w.])/[\w.+-]+(?:/[\w.+-]+)*")


class UploadFailed(OSError):
    """The other installation could not be reached, or cannot take the run just now."""


class Destination:
    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/").removesuffix("/api/v1")
        try:
            parts = httpx.URL(self.url)
        except (httpx.InvalidURL, ValueError):
            parts = httpx.URL()
        if parts.scheme not in ("http", "https") or not parts.host or re.search("[@?#]", url):
            raise InputError("the address to upload to must look like https://envtax.example.org")
        self._token = setting("ENVTAX_TOKEN").strip()
        if not re.fullmatch("[!-~]+", self._token):
            raise InputError("set ENVTAX_TOKEN to a token from the staff of the installation to upload to")

    def require_welcome(self) -> None:
        """Try the address and the token, so that nobody measures for an hour to learn of a typing error."""
        self._ask("GET", "token", "holder")

    def send(self, run: Run) -> str:
        """Returns a sentence with the run's address there."""
        body = json.dumps(public_document(run), separators=(",", ":")).encode()
        if len(body) > MAX_RUN_BYTES:
            raise InputError(TOO_LARGE)
        is_new = self._ask("POST", "uploads", "is_new", body)
        return f"{'Uploaded' if is_new else 'Already uploaded'}: {self.url}/runs/{run.pk}/"

    def _ask(self, method: str, route: str, answer: str, body: bytes | None = None) -> object:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        try:
            reply = httpx.request(
                method, f"{self.url}/api/v1/{route}", content=body, headers=headers, timeout=TIMEOUT
            )
        except (httpx.HTTPError, UnicodeError) as error:
            raise UploadFailed(f"{self.url} could not be reached: {error}") from None
        try:
            said = reply.json()[answer if reply.is_success else "detail"]
        except (ValueError, LookupError, TypeError):
            moved = f" and a redirect to {reply.headers['Location']}" if reply.has_redirect_location else ""
            fault = f"{self.url} did not answer as envtax does: it gave status {reply.status_code}{moved}"
            raise UploadFailed(printable(fault)) from None
        if not reply.is_success:
            failure = InputError if reply.status_code in _BAD_INPUT else UploadFailed
            raise failure(f"{self.url} refused: {printable(str(said))[:QUOTED_CHARACTERS]}")
        return said


def public_document(run: Run) -> dict[str, Any]:
    """With only the options that a visitor here may see, and without this machine's paths and secrets."""
    document = document_of(run)
    paths = {str(settings.ENVTAX_HOME), str(Path.home())} - {"/"}
    for participant in document.participants:
        options = participant.options
        shown = visible_options(participant.driver, options, AnonymousUser())
        paths.update(*(_PATH.findall(str(options[name])) for name in shown if shown[name] == WITHHELD))
        participant.options = {
            name: text if isinstance(options[name], str) else options[name]
            for name, text in shown.items()
            if text != WITHHELD
        }
    local = re.compile(f"(?:{'|'.join(map(re.escape, paths))})[^\\s'\":]*")
    mask = mask_with()  # for a run that was stored before its text was masked
    whole: dict[str, Any] = json.loads(document.model_dump_json(exclude_defaults=True))
    return masked_messages(whole, lambda text: local.sub("(path)", mask(text)))
