"""How PostgreSQL's certificate is verified. By itself, libpq gives its password to whoever answers."""

import os
import re
import ssl
from ipaddress import ip_address
from pathlib import Path
from typing import Any

VERIFY = "verify-full"
_REMEDY = (
    "In DATABASE_URL, use a host name that the server's certificate lists, and name any private authority "
    "with ?sslrootcert=FILE. On a network that you trust, ?sslmode=prefer verifies nothing"
)
_REFUSAL = re.compile("certificate verify failed|does not match host name|root certificate|not support SSL")


def with_verification(host: str, options: dict[str, Any]) -> dict[str, Any]:
    """libpq's options. Only the URL can turn it off, since PGSSLMODE may have been set for another server."""
    if "sslmode" not in options and not _is_on_this_machine(host or options.get("host", ""), options):
        options = options | {"sslmode": VERIFY}
    if options.get("sslmode") == VERIFY and _wants_the_systems_authorities(options):
        # The libpq that comes with psycopg looks for them where no system keeps them.
        return options | {"sslrootcert": ssl.get_default_verify_paths().cafile or "system"}
    return options


def _is_on_this_machine(host: str, options: dict[str, Any]) -> bool:
    if not host and (options.get("service") or os.environ.get("PGSERVICE")):
        return False  # the service's file may name any host
    hosts = host or os.environ.get("PGHOST", "")
    addresses = options.get("hostaddr") or os.environ.get("PGHOSTADDR", "")
    return all(map(_is_local, f"{hosts},{addresses}".split(",")))


def _is_local(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() in ("", "localhost") or host.startswith(("/", "@"))  # these two are sockets


def _wants_the_systems_authorities(options: dict[str, Any]) -> bool:
    if named := options.get("sslrootcert") or os.environ.get("PGSSLROOTCERT"):
        return bool(named == "system")
    # Unlike Path.exists, this allows for a home folder that cannot be read.
    return not os.access(Path("~/.postgresql/root.crt").expanduser(), os.F_OK)


def database_fault(error: Exception) -> str:
    """On one line, with what to do if the server could not be verified."""
    said = " ".join(str(error).split())
    return f"its server could not be verified: {said}. {_REMEDY}" if _REFUSAL.search(said) else said
