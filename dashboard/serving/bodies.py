"""Receives a request's whole body before Django is asked, so that a slow sender holds no thread."""

import io
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from http import HTTPStatus
from tempfile import SpooledTemporaryFile
from typing import IO, NoReturn

from django.core.exceptions import RequestDataTooBig

from dashboard.serving.exchange import Message
from dashboard.uploading import MAX_RUN_BYTES

# No route takes more than an uploaded run.
MAX_BODY_BYTES = MAX_RUN_BYTES
# Forms fit in this, so they are taken even while uploads fill the space on disk.
IN_MEMORY_BYTES = 64 * 1024
MAX_BYTES_ON_DISK = 20 * MAX_BODY_BYTES

Receive = Callable[[], Awaitable[Message]]


class Refused(Exception):
    """Django is not asked about this request."""

    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class _TooLarge(io.BytesIO):
    """Routes that have a limit refuse such a request by its Content-Length, in their own words."""

    def read(self, size: int | None = -1) -> NoReturn:
        raise RequestDataTooBig(f"A request may have at most {MAX_BODY_BYTES:,} bytes.")


class Bodies:
    def __init__(self) -> None:
        self._held_bytes = 0

    @asynccontextmanager
    async def received(self, scope: Message, receive: Receive) -> AsyncIterator[IO[bytes]]:
        # The server has checked the header. Without it, Django reads no body.
        length = int(dict(scope["headers"]).get(b"content-length", 0))
        if length > MAX_BODY_BYTES:
            yield _TooLarge()
            return
        held = 0
        try:
            with SpooledTemporaryFile(IN_MEMORY_BYTES) as body:
                while held < length:
                    if (message := await receive())["type"] == "http.disconnect":
                        raise Refused(HTTPStatus.REQUEST_TIMEOUT, "The request was incomplete.")
                    written = body.write(message["body"])
                    held += written
                    self._held_bytes += written
                    if held > IN_MEMORY_BYTES and self._held_bytes > MAX_BYTES_ON_DISK:
                        raise Refused(HTTPStatus.SERVICE_UNAVAILABLE, "Too many uploads are in progress.")
                body.seek(0)
                yield body
        finally:
            self._held_bytes -= held
