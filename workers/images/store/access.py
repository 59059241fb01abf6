"""Who may read the store.

The secret is a part of every image's name, so a container tool needs no login and makes no extra request.
"""

import os
import secrets
import socket
import struct
import sys
from contextlib import suppress

SECRET_START = "envtax-key-"
"""By which a secret is recognised, and masked, in what a backend says."""

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_ANY = 0xFFFFFFFF
# Both start with a netlink header. See sock_diag(7) for inet_diag_req_v2 and inet_diag_msg.
_QUESTION = struct.Struct("=IHH8x BB2xI 2s2s16s16s4xII")
_ANSWER = struct.Struct("=4xH10x 64xI")


def new_secret() -> str:
    return SECRET_START + secrets.token_hex(16)


def path_behind(secret: str, path: str) -> str | None:
    """`path` without the secret, or None if it lacks it. It follows /v2/ in a pull, and leads in a URL."""
    start = "/v2" if path.startswith("/v2/") else ""
    given, _, rest = path.removeprefix(f"{start}/").partition("/")
    return f"{start}/{rest}" if secrets.compare_digest(given.encode(), secret.encode()) else None


def is_another_user(peer: tuple[str, int], ours: tuple[str, int]) -> bool:
    """Whether Linux knows a connection's `peer` as a socket of this host that is neither ours nor root's."""
    if sys.platform != "linux":
        return False
    question = _QUESTION.pack(
        *(_QUESTION.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, socket.AF_INET, socket.IPPROTO_TCP, _ANY),
        *(port.to_bytes(2) for _, port in (peer, ours)),
        *(socket.inet_aton(host) for host, _ in (peer, ours)),
        *(_ANY, _ANY),
    )
    with (
        suppress(OSError),  # a kernel without sock_diag
        socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel,
    ):
        kernel.send(question)
        kind, owner = _ANSWER.unpack(kernel.recv(_ANSWER.size).ljust(_ANSWER.size))
        return kind == _SOCK_DIAG_BY_FAMILY and owner not in (0, os.geteuid())
    return False
