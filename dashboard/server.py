"""What `envtax web` runs: Django's ASGI handler, with limits on what clients can make it hold."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar

from django.core.handlers.asgi import ASGIHandler
from django.db import close_old_connections
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse

from dashboard.pages.export import FOLDER
from dashboard.uploading import MAX_RUN_BYTES

# Each keeps a connection to the database. Django would make a thread and a connection for every request.
PAGE_THREADS = 8
# A page is many times slower beside a thread that computes, so downloads pause for pages, but not for ever.
GIVE_WAY_SECONDS = 0.25
# Each holds a few megabytes while it waits for its reader.
MAX_DOWNLOADS = 100
PIECE_BYTES = 256 * 1024
# A download that finds few rows must still let others have their turn.
PIECE_SECONDS = 0.05
# The kernel asks for more only after about a megabyte has been read, so this allows a few kB per second.
STALLED_SECONDS = 600
MAX_HELD_BYTES = 20 * MAX_RUN_BYTES
# Forms fit in this, so they are taken even while uploads fill that space.
FORM_BYTES = 64 * 1024

Receive = Callable[[], Awaitable[Any]]
Send = Callable[[Any], Awaitable[None]]
T = TypeVar("T")


class _Refused(Exception):
    """With a status and a reason."""


class Handler(ASGIHandler):
    chunk_size = PIECE_BYTES

    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        self._page_threads = ThreadPoolExecutor(PAGE_THREADS, "page")
        self._download_thread = ThreadPoolExecutor(1, "download")
        self._pages: set[Future[Any]] = set()
        self._downloads = asyncio.Semaphore(MAX_DOWNLOADS)
        self._held_bytes = 0

    async def handle(self, scope: Any, receive: Receive, send: Send) -> None:
        """Django would store a body of any size before a view could refuse it."""
        length = int(dict(scope["headers"]).get(b"content-length", 0))
        # A view that takes uploads refuses a larger one by its header, in its own words.
        wanted, held, complete = length if length <= MAX_RUN_BYTES else 0, 0, False

        async def receive_within_limits() -> Any:
            nonlocal held, complete
            if complete:
                while (message := await receive())["type"] != "http.disconnect":
                    pass
                return message
            message = await receive() if wanted else {"type": "http.request", "body": b""}
            if message["type"] == "http.disconnect":
                raise _Refused(HTTPStatus.REQUEST_TIMEOUT, "The request was incomplete.")
            complete = not message.get("more_body")
            held += len(message["body"])
            self._held_bytes += len(message["body"])
            if held > FORM_BYTES and self._held_bytes > MAX_HELD_BYTES:
                raise _Refused(HTTPStatus.SERVICE_UNAVAILABLE, "Too many uploads are in progress.")
            return message

        async def send_unless_stalled(message: Any) -> None:
            async with asyncio.timeout(STALLED_SECONDS):
                await send(message)

        try:
            await super().handle(scope, receive_within_limits, send_unless_stalled)
        except _Refused as refused:
            await self.send_response(_refusal(*refused.args), send)
        finally:
            self._held_bytes -= held

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        def respond() -> HttpResponseBase:
            with closing(request):  # Django would not remove the uploaded files of a client that has left
                return self.get_response(request)

        compute = self._as_download if request.path.startswith(f"/{FOLDER}/") else self._as_page
        return await compute(respond)

    async def send_response(self, response: HttpResponseBase, send: Send) -> None:
        # After a timeout, the server closes the connection without marking the response as complete.
        with suppress(TimeoutError):
            if isinstance(response, FileResponse):
                await super().send_response(_streamed(response, self._as_page), send)
            elif not isinstance(response, StreamingHttpResponse):
                await super().send_response(response, send)
            elif self._downloads.locked():
                busy = _refusal(HTTPStatus.SERVICE_UNAVAILABLE, "Too many downloads are in progress.")
                await super().send_response(busy, send)
            else:
                async with self._downloads:
                    await super().send_response(_streamed(response, self._as_download), send)

    async def _as_page(self, work: Callable[[], T]) -> T:
        self._pages.add(page := self._page_threads.submit(_with_database, work))
        page.add_done_callback(self._pages.discard)
        return await asyncio.wrap_future(page)

    async def _as_download(self, work: Callable[[], T]) -> T:
        def after_pages() -> T:
            wait(self._pages.copy(), GIVE_WAY_SECONDS)
            return _with_database(work)

        return await asyncio.wrap_future(self._download_thread.submit(after_pages))


def _with_database(work: Callable[[], T]) -> T:
    """What Django does around a request, but in the thread that has the connection."""
    close_old_connections()
    try:
        return work()
    finally:
        close_old_connections()


def _streamed(response: StreamingHttpResponse, compute: Callable[..., Awaitable[Any]]) -> HttpResponseBase:
    """Django would read an ordinary iterator to its end before sending any of it."""
    next_piece = partial(_next_piece, iter(response))

    async def pieces() -> AsyncIterator[bytes]:
        while piece := await compute(next_piece):
            yield b"".join(piece)

    response.streaming_content = pieces()
    return response


def _next_piece(chunks: Iterator[bytes]) -> list[bytes]:
    piece, size, due = [], 0, time.monotonic() + PIECE_SECONDS
    for chunk in chunks:
        piece.append(chunk)
        size += len(chunk)
        if size >= PIECE_BYTES or time.monotonic() > due:
            break
    return piece


def _refusal(status: HTTPStatus, reason: str) -> HttpResponse:
    text = f"{reason} Try again in a minute.\n"
    return HttpResponse(text, "text/plain; charset=utf-8", status, headers={"Retry-After": "60"})
