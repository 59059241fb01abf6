"""Fetches blobs from the image store. It ignores proxy settings, which would take loopback elsewhere."""

import encodings.idna  # noqa: F401 - or the first connection, inside a timed start, would import it
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import NamedTuple

CHUNK_BYTES = 256 * 1024  # the unit in which DSec fetches data
SILENCE_SECONDS = 10  # a store that sends nothing for this long is dead, however slow its link
READY_CONNECTIONS = 4  # a start seldom has more requests under way
_REPOSITORY = "layers"  # the store finds a blob by its digest alone


class Blob(NamedTuple):
    digest: str
    size: int


class StoreClient:
    """Thread-safe. Keeps its connections open between requests, and raises OSError for every failure."""

    def __init__(self, store: str) -> None:
        self._host, _, self._secret = store.partition("/")
        self._idle: deque[HTTPConnection] = deque()

    def connect(self) -> None:
        """Open connections ahead of need, as a node that has been running has them. It asks for no blob."""
        with suppress(OSError, HTTPException):  # the first fetch will say what is wrong
            for _ in range(READY_CONNECTIONS):
                connection = HTTPConnection(self._host, timeout=SILENCE_SECONDS)
                connection.request("GET", "/v2/")
                connection.getresponse().read()
                self._idle.append(connection)

    @contextmanager
    def open(self, digest: str, part: range | None = None) -> Iterator[HTTPResponse]:
        path = f"/v2/{self._secret}/{_REPOSITORY}/blobs/{digest}"
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = HTTPConnection(self._host, timeout=SILENCE_SECONDS)
        try:
            try:
                response = _request(connection, path, part)
            except ConnectionError:  # the store may have closed a connection that lay idle
                connection.close()
                response = _request(connection, path, part)
            if response.status != (HTTPStatus.PARTIAL_CONTENT if part else HTTPStatus.OK):
                raise HTTPException(f"it answered {response.status}")
            yield response
        except (ConnectionError, TimeoutError, HTTPException) as error:
            connection.close()
            raise OSError(f"could not fetch {digest[:19]} from the store: {error}") from error
        if not response.isclosed():
            connection.close()
        self._idle.append(connection)

    def read(self, digest: str, part: range | None = None) -> bytes:
        with self.open(digest, part) as response:
            return response.read()


def _request(connection: HTTPConnection, path: str, part: range | None) -> HTTPResponse:
    headers = {"Range": f"bytes={part.start}-{part.stop - 1}"} if part else {}
    connection.request("GET", path, headers=headers)
    return connection.getresponse()
