"""Options that several drivers have."""

from typing import Annotated

from pydantic import AfterValidator, Field

from measurements.text import must

LARGEST_PORT = 65535


def _host_and_port(text: str) -> str:
    host, _, port = text.rpartition(":")
    is_host = host.isascii() and host.replace(".", "").replace("-", "").isalnum() and host != "0.0.0.0"
    if text and not (is_host and port.isascii() and port.isdigit() and int(port) <= LARGEST_PORT):
        raise ValueError("must be a name or IPv4 address of this host with a port, such as 10.0.0.5:5000")
    return text


Word = Annotated[str, Field(pattern=r"^\S*$"), must("not contain spaces")]
StoreAddress = Annotated[
    str,
    AfterValidator(_host_and_port),
    Field(description="The HOST:PORT at which the backend's nodes can reach this host's image store."),
]
OwnImage = Annotated[
    Word,
    Field(description="An image that the backend can pull, to use instead of the run's image."),
]
HAS_OWN_IMAGE = "it starts from its own image, which does not come from envtax's store"
"""Why a backend with an `image` option cannot be given a cold or a changed one."""
