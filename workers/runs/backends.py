"""Joins stored backends to their drivers."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils import timezone

from measurements.errors import InputError
from measurements.models import Backend
from workers.drivers.contract import AnyDriver, Family, Site
from workers.drivers.registry import BUILT_IN_BACKENDS, driver_class, parse_options, split_secrets
from workers.probes.backend import CHECK_SECONDS
from workers.probes.bench import BackendSpec, problem_of
from workers.probes.events import BackendChecked
from workers.probes.stopwatch import Halt, untimed


def installation_id() -> str:
    """Tells this data folder's sandboxes and runs from those of any other."""
    return _short_digest(f"{settings.ENVTAX_HOST}:{settings.ENVTAX_HOME}")


def _short_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def install_built_in_backends() -> None:
    present = set(Backend.objects.filter(name__in=BUILT_IN_BACKENDS).values_list("name", flat=True))
    missing = [Backend(name=n, driver=n, built_in=True) for n in BUILT_IN_BACKENDS if n not in present]
    Backend.objects.bulk_create(missing, ignore_conflicts=True)


def find_backend(name: str) -> Backend:
    backend = Backend.objects.filter(name=name).first() if name.isprintable() else None
    if backend is None:
        raise InputError(f"no backend is called {name!r}; see envtax backend list")
    return backend


def save_backend(backend: Backend, option_values: Mapping[str, Any]) -> None:
    """Check the name and the options, encrypt the secrets among them, and store it all."""
    backend.set_options(*split_secrets(parse_options(backend.driver, option_values)))
    if backend.attested and driver_class(backend.driver).family is Family.REFERENCE:
        raise InputError("a reference backend cannot be attested as a real system")
    try:
        backend.full_clean()
    except ValidationError as error:
        faults = [f"{field}: {' '.join(messages)}" for field, messages in error.message_dict.items()]
        raise InputError(f"backend {backend.name[:120]!r}: {'; '.join(faults)}") from None
    backend.save()


def spec_of(backend: Backend) -> BackendSpec:
    # By name and driver: a name that is used again for another driver must not inherit its files.
    key = _short_digest(f"{backend.name}:{backend.driver}")
    site = Site(
        folder=settings.ENVTAX_HOME / "backends" / key,
        library=settings.IMAGE_LIBRARY,
        prefix=f"envtax-{installation_id()}-{key}-",
        reachable_networks=None if backend.trusted else tuple(settings.ENVTAX_ALLOWED_NETWORKS),
    )
    return BackendSpec(backend.name, backend.driver, backend.options_with_secrets(), site)


def open_driver(backend: Backend) -> AnyDriver:
    return spec_of(backend).open_driver()


def is_remote(backend: Backend) -> bool:
    with suppress(InputError):  # its driver is not installed here
        return driver_class(backend.driver).remote
    return False


def check_here(backend: Backend) -> BackendChecked:
    """Can it run on this host? Quick, and starts no sandbox."""
    try:
        untimed(open_driver(backend).check, Halt(), CHECK_SECONDS)
    except Exception as error:
        return problem_of(backend.name, error)
    return BackendChecked(backend.name)


def record_check(check: BackendChecked) -> None:
    Backend.objects.filter(name=check.backend).update(
        checked_at=timezone.now(), problem=check.problem, remedy=check.remedy
    )
