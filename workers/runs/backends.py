"""Joins stored backends to their drivers."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils import timezone

from measurements.errors import InputError
from measurements.models import Backend, Participant, Run
from measurements.recorded.messages import masked_messages
from workers.drivers.contract import AnyDriver, Family, Site
from workers.drivers.registry import (
    BUILT_IN_BACKENDS,
    REPLACEABLE_BACKENDS,
    driver_class,
    parse_options,
    split_secrets,
)
from workers.probes.backend.bench import BackendSpec, problem_of
from workers.probes.backend.journal import Journal
from workers.probes.backend.probed import CHECK_SECONDS
from workers.probes.events import BackendChecked
from workers.probes.timing.halt import Halt, untimed
from workers.runs.host_lock import HostBusy
from workers.runs.masking import mask_with, secrets_in_options


def installation_id() -> str:
    """Tells this data folder's sandboxes and runs from those of any other."""
    return _short_digest(f"{settings.ENVTAX_HOST}:{settings.ENVTAX_HOME}")


def _short_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def install_built_in_backends() -> None:
    present = set(Backend.objects.filter(name__in=BUILT_IN_BACKENDS).values_list("name", flat=True))
    missing = [_built_in(name) for name in BUILT_IN_BACKENDS if name not in present]
    Backend.objects.bulk_create(missing, ignore_conflicts=True)


def _built_in(name: str) -> Backend:
    driver, options = REPLACEABLE_BACKENDS.get(name, (name, {}))
    return Backend(name=name, driver=driver, options=options, built_in=True)


def new_backend(name: str, **fields: Any) -> Backend:
    """Unsaved. Saving it replaces a built-in backend of that name, where that may be replaced."""
    ours = Backend.objects.filter(name=name, built_in=True).first() if name in REPLACEABLE_BACKENDS else None
    backend = Backend(name=name, **fields)
    if ours:
        backend.pk, backend.created_at, backend._state.adding = ours.pk, timezone.now(), False
        backend.conformance_problem = ""
    return backend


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


def _key_of(backend: Backend) -> str:
    """By name and driver: a name that is used again for another driver must not inherit its files."""
    return _short_digest(f"{backend.name}:{backend.driver}")


def prefix_of(backend: Backend, installation: str) -> str:
    return f"envtax-{installation}-{_key_of(backend)}-"


def site_of(backend: Backend) -> Site:
    return Site(
        folder=settings.ENVTAX_HOME / "backends" / _key_of(backend),
        library=settings.IMAGE_LIBRARY,
        prefix=prefix_of(backend, installation_id()),
        reachable_networks=None if backend.trusted else tuple(settings.ENVTAX_ALLOWED_NETWORKS),
    )


def spec_of(backend: Backend) -> BackendSpec:
    options = backend.options_with_secrets()
    secrets = (*(options[name] for name in options.keys() - backend.options), *secrets_in_options(backend))
    return BackendSpec(backend.name, backend.driver, options, site_of(backend), secrets=secrets)


def unremoved_sandboxes(backend: Backend) -> list[str]:
    """Those that this host requested and has not seen removed. During a run, the live ones too."""
    return Journal(site_of(backend)).names()


def open_driver(backend: Backend) -> AnyDriver:
    return spec_of(backend).open_driver()


def is_remote(backend: Backend) -> bool:
    with suppress(Exception):  # its driver is not installed here, or its key or options cannot be read
        return open_driver(backend).runs_elsewhere
    return needs_nothing_local(backend)


def needs_nothing_local(backend: Backend) -> bool:
    with suppress(InputError):  # its driver is not installed here
        return driver_class(backend.driver).remote
    return False


def require_not_in_use(backends: Iterable[Backend], but_by: Run | None = None) -> None:
    """Two hosts that loaded one remote backend at once would time each other."""
    remote = [backend for backend in backends if is_remote(backend)]
    in_use = Participant.objects.filter(backend__in=remote, run__status=Run.Status.RUNNING)
    if rival := in_use.exclude(run=but_by).first():
        raise HostBusy(f"another run is using {rival.name}")


def check_here(backend: Backend) -> BackendChecked:
    """Can it run on this host? Quick, and starts no sandbox."""
    secrets: tuple[str, ...] = ()
    try:
        spec = spec_of(backend)
        secrets = spec.secrets
        untimed(spec.open_driver().check, Halt(), CHECK_SECONDS)
    except Exception as error:
        return masked_messages(problem_of(backend.name, error), mask_with(secrets))
    return BackendChecked(backend.name)


def record_check(check: BackendChecked) -> None:
    if check.request_at_fault:
        return
    Backend.objects.filter(name=check.backend).update(
        checked_at=timezone.now(), problem=check.problem, remedy=check.remedy
    )
