"""The secrets of this installation, and their removal from whatever a backend says."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from urllib.parse import parse_qs, unquote, urlsplit

from django.conf import settings

from measurements.credential_search import credentials_in_environment
from measurements.encryption import decrypt
from measurements.errors import InputError
from measurements.masking import Mask
from measurements.models import Backend, ExposedSecret
from measurements.option_secrets import secrets_within
from measurements.recorded.messages import hide_from_now, masked_messages
from workers.host.own_settings import setting
from workers.probes import events


def mask_with(backend_secrets: Iterable[str] = ()) -> Mask:
    """A backend that shares this host can read our files, so withholding our settings is not enough."""
    return Mask([*_own_secrets(), *backend_secrets])


def hide_known_secrets() -> None:
    """A visitor's backend is left out, or its owner could choose words to remove from every page."""
    secrets = list(_own_secrets())
    for backend in Backend.objects.filter(trusted=True).exclude(encrypted_secrets=""):
        with suppress(InputError):  # it was encrypted under another SECRET_KEY
            secrets += secrets_in_options(backend)
    for exposed in ExposedSecret.objects.all():
        with suppress(InputError):
            secrets += decrypt(exposed.encrypted).values()
    hide_from_now(secrets)


def secrets_in_options(backend: Backend) -> Iterator[str]:
    """Those inside the options that are shown."""
    whole = backend.options_with_secrets()
    for name, shown in backend.options.items():
        if whole[name] != shown:
            yield from secrets_within(whole[name], shown)


def _own_secrets() -> Iterator[str]:
    yield from (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)
    yield from map(setting, ("ENVTAX_TOKEN", "PGPASSWORD"))
    yield from credentials_in_environment(os.environ)
    for name in ("DATABASE_URL", "CELERY_BROKER_URL"):
        url = urlsplit(setting(name))
        yield from (url.password or "", unquote(url.password or ""), *parse_qs(url.query).get("password", ()))


def masked(event: events.Event, mask: Mask) -> events.Event:
    if isinstance(event, events.NotSupported):
        event = replace(event, metrics={metric: mask(why) for metric, why in event.metrics.items()})
    return masked_messages(event, mask)
