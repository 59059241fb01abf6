"""Connects to a Docker or Podman engine, and words its errors."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import docker
import requests
import urllib3
from docker.context import ContextAPI
from docker.errors import APIError, DockerException, NotFound
from docker.transport import UnixHTTPAdapter

from workers.host.errors import DriverError, Unavailable, first_cause, one_line
from workers.host.packages import install_remedy

ANSWER_SECONDS = 10
"""For the first request: an engine that takes longer to tell its version is hung."""

CALL_SECONDS = 3600
"""For all others. The probe keeps the real deadlines; this only frees a thread that it has given up on."""

_FAULTS = (DockerException, requests.RequestException, urllib3.exceptions.HTTPError)


class _OnePool(UnixHTTPAdapter):
    """The SDK keeps a pool for each URL and closes all but the newest 25, even those about to be used."""

    def get_connection(self, url: Any, proxies: Any = None) -> Any:
        return super().get_connection("http+docker://localhost", proxies)


def connect(host: str = "", connections: int = 1) -> docker.APIClient:
    """With no `host`, the engine that the `docker` command would use."""
    environment = dict(os.environ) | ({"DOCKER_HOST": host} if host else {})
    if host.startswith("unix:"):
        environment = {"DOCKER_HOST": host}  # TLS settings are for another engine
    try:
        engine = docker.from_env(
            environment=environment,
            version="auto",
            timeout=ANSWER_SECONDS,
            max_pool_size=connections,
            use_ssh_client=True,
        ).api
    except (*_FAULTS, ValueError) as error:
        raise _unreachable(environment.get("DOCKER_HOST", ""), error) from None
    engine.timeout = CALL_SECONDS
    adapter = engine.adapters.get("http+docker://")
    if isinstance(adapter, UnixHTTPAdapter):
        adapter.close()
        engine.mount("http+docker://", _OnePool(adapter.socket_path, CALL_SECONDS, 1, connections))
        engine.trust_env = False  # or each request would search the environment for a proxy
    elif adapter is None:  # over TCP the SDK ignores max_pool_size, and a burst would reconnect in its timers
        for scheme in ("http://", "https://"):
            engine.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=connections))
    return engine


def is_over_network(host: str = "") -> bool:
    """Even on loopback, where a port may be a tunnel's end. `host` is as for `connect`."""
    address = host or os.environ.get("DOCKER_HOST") or ContextAPI.kwargs_from_context().get("base_url", "")
    return str(address).startswith(("tcp://", "ssh://", "http://", "https://"))


def is_podman(engine: docker.APIClient) -> bool:
    return any("Podman" in part["Name"] for part in engine.version().get("Components", []))


def follow_progress(events: Any, go_on: Callable[[], None] = lambda: None, preface: str = "") -> None:
    """A pull or a build that fails has already answered 200. `go_on` raises to abandon it."""
    for event in events:
        go_on()
        if event.get("error"):
            raise DriverError(preface + " ".join(event["error"].split()))


def find_image(engine: docker.APIClient, reference: str) -> dict[str, Any] | None:
    try:
        return dict(engine.inspect_image(reference))  # type: ignore[no-untyped-call]
    except NotFound:
        return None


def api_url(engine: docker.APIClient, path: str) -> str:
    """For the few requests that the SDK has no fit method for."""
    return f"{engine.base_url}/v{engine.api_version}/{path}"


def require_success(response: requests.Response) -> None:
    try:
        response.raise_for_status()
    except requests.HTTPError as error:
        docker.errors.create_api_error_from_http_exception(error)


@contextmanager
def engine_errors() -> Iterator[None]:
    """Keep the engine's own words, without the URL and status that the SDK wraps them in."""
    try:
        yield
    except APIError as error:
        raise DriverError(f"the engine says: {one_line(error.explanation or error)}") from None
    except _FAULTS as error:
        raise DriverError(f"the engine did not answer: {one_line(first_cause(error))}") from None


def _unreachable(host: str, error: BaseException) -> Unavailable:
    cause = first_cause(error)
    reason = f"no container engine answers at {host or 'the usual socket'} ({one_line(cause)})"
    if "paramiko" in str(error):  # the SDK imports it even where it runs the `ssh` program
        return Unavailable("the docker SDK needs paramiko for an ssh:// address", "pip install 'docker[ssh]'")
    if isinstance(cause, PermissionError):
        return Unavailable(reason, "sudo usermod -aG docker $USER, then log in again")
    if host:
        return Unavailable(reason, "start that engine, or correct its address")
    remedy = "sudo systemctl start docker" if _is_docker_installed() else install_remedy("docker.io")
    return Unavailable(reason, f"{remedy}, or set DOCKER_HOST")


def _is_docker_installed() -> bool:
    """Debian keeps the daemon off an ordinary user's PATH."""
    return any(map(shutil.which, ("dockerd", "/usr/sbin/dockerd")))
