"""Keeps an address that a visitor chose from reaching the operator's own network."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from workers.drivers.contract import DriverError

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Ranges that some versions of Python call global.
_NOT_PUBLIC = tuple(
    map(
        ip_network,
        (
            "168.63.129.16/32",  # Azure's services to its own machines
            "192.0.0.0/24",  # protocol assignments
            "192.88.99.0/24",  # 6to4 relays
            "2001::/23",  # protocol assignments, Teredo among them
            "3fff::/20",  # documentation
        ),
    )
)


class Forbidden(DriverError):
    """The message leaves out what the name resolved to, which is the operator's business."""

    def __init__(self) -> None:
        super().__init__(
            "its address is not a public one, and this site's operator has not allowed it"
            " in ENVTAX_ALLOWED_NETWORKS"
        )


def checked_addresses(host: str, port: int, networks: tuple[str, ...] | None) -> list[str]:
    """The IP addresses of `host`, resolved once. Connect to these: the name's answer can change.

    `networks` is `Site.reachable_networks`. One forbidden answer forbids the host.
    """
    addresses = resolve(host, port)
    if networks is not None and not all(may_reach(address, networks) for address in addresses):
        raise Forbidden
    return addresses


def resolve(host: str, port: int) -> list[str]:
    """Also turns spellings such as 0x7f.1 into the address that the system takes them for."""
    answers = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(answer[4][0]) for answer in answers))


def may_reach(address: str, networks: tuple[str, ...]) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address) and ip.ipv4_mapped:
        ip = ip.ipv4_mapped
    try:
        allowed = [ip_network(network.strip(), strict=False) for network in networks]
    except ValueError:
        raise DriverError("ENVTAX_ALLOWED_NETWORKS must list ranges such as 10.0.0.0/8") from None
    return _is_public(ip) or any(ip in network for network in allowed)


def _is_public(ip: IPv4Address | IPv6Address) -> bool:
    if isinstance(ip, IPv6Address):
        # A gateway delivers these two forms to the IPv4 address inside them.
        if ip in _NAT64:
            return _is_public(IPv4Address(ip.packed[-4:]))
        if ip.sixtofour:
            return _is_public(ip.sixtofour)
        if ip not in _GLOBAL_UNICAST:
            return False
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _NOT_PUBLIC)
