"""A helper's end of `HelperProcess`. It is a module apart so that a helper need not import subprocess."""

import os
import socket

READY = b"ready"


def owner_channel() -> socket.socket:
    """The socket to the helper's owner. An empty message means that it is time to exit."""
    return socket.socket(fileno=os.dup(0))


def report_ready(channel: socket.socket) -> None:
    channel.send(READY)
