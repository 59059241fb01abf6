"""Makes sure that a container that was given a network has one."""

import docker
from docker.errors import NotFound

from workers.drivers.contract import Unsupported
from workers.drivers.docker.processes import run_in_container

NO_NETWORK = "none"

# Those with an IPv4 route or an IPv6 address. Any container may have idle tunnel devices, which lack both.
_INTERFACES = (
    'while read -r name _; do echo "$name"; done < /proc/net/route;'
    ' [ ! -e /proc/net/if_inet6 ] || while read -r _ _ _ _ _ name; do echo "$name"; done < /proc/net/if_inet6'
)


def require_network(engine: docker.APIClient, network: str) -> None:
    try:
        engine.inspect_network(network)
    except NotFound:
        raise Unsupported(
            f"the engine has no network called {network!r}; name another in the backend's `network` option"
        ) from None


def require_connected(engine: docker.APIClient, container: str) -> None:
    """A runtime can overrule the engine, as gVisor does with --network=none."""
    seen = run_in_container(engine, container, f"{{ {_INTERFACES}; }} 2>/dev/null")
    if not set(seen.output.split()) - {b"Iface", b"lo"}:
        raise Unsupported("its containers have only loopback, though the engine was asked for a network")
