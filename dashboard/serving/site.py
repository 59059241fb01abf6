"""The ASGI application. The event loop waits for clients, and threads only compute."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from threading import Event

from dashboard.pages.export import FOLDER
from dashboard.serving.bodies import Bodies, Receive, Refused
from dashboard.serving.exchange import Exchange, Message

# Each thread keeps a connection to the database.
PAGE_THREADS = 8
# Each holds a few megabytes while it waits for its reader.
MAX_DOWNLOADS = 100
# A page is many times slower beside a thread that computes, so downloads pause for pages, but not for ever.
GIVE_WAY_SECONDS = 0.25
# The kernel asks for more only after about a megabyte has been read, so this allows a few kB per second.
STALLED_SECONDS = 600
RETRY_SECONDS = 60

Send = Callable[[Message], Awaitable[None]]


class Site:
    def __init__(self) -> None:
        self._bodies = Bodies()
        self._page_threads = ThreadPoolExecutor(PAGE_THREADS, "page")
        self._download_thread = ThreadPoolExecutor(1, "download")
        self._pages = self._downloads = 0
        self._no_pages = Event()
        self._no_pages.set()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        try:
            async with self._bodies.received(scope, receive) as body:
                serve = self._download if scope["path"].startswith(f"/{FOLDER}/") else self._page
                await serve(Exchange(scope, body), receive, send)
        except Refused as refusal:
            await _refuse(refusal, send)

    async def _page(self, exchange: Exchange, receive: Receive, send: Send) -> None:
        async def next_piece() -> list[Message]:
            with self._making_a_page():
                return await asyncio.wrap_future(self._page_threads.submit(exchange.next_piece))

        await _relay(next_piece, partial(self._page_threads.submit, exchange.abandon), receive, send)

    async def _download(self, exchange: Exchange, receive: Receive, send: Send) -> None:
        def after_pages() -> list[Message]:
            self._no_pages.wait(GIVE_WAY_SECONDS)
            return exchange.next_piece()

        async def next_piece() -> list[Message]:
            return await asyncio.wrap_future(self._download_thread.submit(after_pages))

        if self._downloads >= MAX_DOWNLOADS:
            raise Refused(HTTPStatus.SERVICE_UNAVAILABLE, "Too many downloads are in progress.")
        self._downloads += 1
        try:
            await _relay(next_piece, partial(self._download_thread.submit, exchange.abandon), receive, send)
        finally:
            self._downloads -= 1

    @contextmanager
    def _making_a_page(self) -> Iterator[None]:
        self._pages += 1
        self._no_pages.clear()
        try:
            yield
        finally:
            self._pages -= 1
            if not self._pages:
                self._no_pages.set()


async def _relay(
    next_piece: Callable[[], Awaitable[list[Message]]],
    abandon: Callable[[], object],
    receive: Receive,
    send: Send,
) -> None:
    """If this ends early, the server closes the connection without marking the response as complete."""
    gone = asyncio.create_task(_disconnection(receive))
    finished = False
    try:
        while not finished and not gone.done():
            for message in await next_piece():
                try:
                    async with asyncio.timeout(STALLED_SECONDS):
                        await send(message)
                except TimeoutError:
                    return
            finished = not message["more_body"]
    finally:
        gone.cancel()
        if not finished:
            abandon()


async def _disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def _refuse(refusal: Refused, send: Send) -> None:
    headers = [(b"Content-Type", b"text/plain; charset=utf-8"), (b"Retry-After", b"%d" % RETRY_SECONDS)]
    await send({"type": "http.response.start", "status": refusal.status.value, "headers": headers})
    await send({"type": "http.response.body", "body": f"{refusal} Try again in a minute.\n".encode()})
