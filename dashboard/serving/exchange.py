"""One request to the WSGI application, whose response is made a piece at a time.

The usual bridges from ASGI, such as asgiref's and a2wsgi, keep a thread until the client has read everything.
"""

import time
from collections.abc import Generator, Iterator
from contextlib import closing
from threading import Lock
from typing import IO, Any

from asgiref.wsgi import WsgiToAsgiInstance
from django.core.wsgi import get_wsgi_application

# Most pages are one piece. A piece is held in memory until the client has taken it.
PIECE_BYTES = 256 * 1024
# A download that finds few rows must still let others have their turn.
PIECE_SECONDS = 0.05

Message = dict[str, Any]

application = get_wsgi_application()


class Exchange:
    """Any thread may call its methods."""

    def __init__(self, scope: Message, body: IO[bytes]) -> None:
        self._pieces = _pieces(scope, body)
        self._lock = Lock()

    def next_piece(self) -> list[Message]:
        """ASGI messages. The last one says in `more_body` whether another piece follows."""
        with self._lock:
            return next(self._pieces)

    def abandon(self) -> None:
        with self._lock:
            self._pieces.close()


def _pieces(scope: Message, body: IO[bytes]) -> Generator[list[Message], None, None]:
    messages: list[Message] = []

    def start_response(status: str, headers: list[tuple[str, str]]) -> None:
        encoded = [(name.encode("latin-1"), value.strip().encode("latin-1")) for name, value in headers]
        messages.append({"type": "http.response.start", "status": int(status[:3]), "headers": encoded})

    with closing(application(_environ(scope, body), start_response)) as response:  # type: ignore[arg-type]
        chunks = iter(response)
        while True:
            piece, more = _gather(chunks)
            messages.append({"type": "http.response.body", "body": piece, "more_body": more})
            if not more:
                break
            yield messages
            messages = []
    yield messages  # after the response is closed, which Django expects in the thread that made it


def _gather(chunks: Iterator[bytes]) -> tuple[bytes, bool]:
    """A piece, and whether more may follow."""
    taken, size, due = [], 0, time.monotonic() + PIECE_SECONDS
    for chunk in chunks:
        taken.append(chunk)
        size += len(chunk)
        if size >= PIECE_BYTES or time.monotonic() > due:
            return b"".join(taken), True
    return b"".join(taken), False


def _environ(scope: Message, body: IO[bytes]) -> dict[str, Any]:
    bridge = WsgiToAsgiInstance(application)  # type: ignore[no-untyped-call]
    bridge.scope = scope
    return bridge.build_environ(scope, body)  # type: ignore[no-untyped-call, no-any-return]
