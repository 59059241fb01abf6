"""A helper's end of `HelperProcess`. It is a module apart so that a helper need not import subprocess."""

import os
import socket

READY = b"ready"
SECRET_VARIABLE = "ENVTAX_HELPER_SECRET"


def owner_channel() -> socket.socket:
    """The socket to the helper's owner. An empty message means that it is time to exit."""
    return socket.socket(fileno=os.dup(0))


def owner_secret() -> str:
    """What must stay off the command line, which every user can read. The helper's programs do not get it."""
    return os.environ.pop(SECRET_VARIABLE)


def report_ready(channel: socket.socket) -> None:
    channel.send(READY)
