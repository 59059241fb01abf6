"""The private Docker Engine of `envtax up`, and how other commands on the same data folder find it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings

from workers.host.engines.private import private_docker


def _note() -> Path:
    return Path(settings.ENVTAX_HOME / "docker-host")


@contextmanager
def private_engine() -> Iterator[None]:
    """While it runs, DOCKER_HOST names it for this process and its children."""
    with private_docker(settings.ENVTAX_HOME / "docker") as address:
        os.environ["DOCKER_HOST"] = address
        _note().write_text(address)
        try:
            yield
        finally:
            _note().unlink(missing_ok=True)


def follow_private_engine() -> None:
    if not os.environ.get("DOCKER_HOST") and _note().exists():
        os.environ["DOCKER_HOST"] = _note().read_text()
