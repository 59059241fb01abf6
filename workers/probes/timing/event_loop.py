"""The event loop of trials. They have no sockets to watch, so it sleeps on a queue.

asyncio's own loop is woken through a socket, which costs each call three times as much CPU time.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from selectors import SelectSelector
from typing import Any


class _Mailbox(SelectSelector):
    def __init__(self) -> None:
        super().__init__()
        self.callbacks = SimpleQueue[Callable[[], object]]()

    def select(self, timeout: float | None = None) -> list[Any]:
        with suppress(Empty):
            self.callbacks.get(timeout=timeout)()
        for _ in range(self.callbacks.qsize()):
            self.callbacks.get()()
        return []


class EventLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        super().__init__(mailbox := _Mailbox())
        self.post = mailbox.callbacks.put
        """Has the loop make a call. Safe from any thread or a signal, and after the loop has closed."""

    def call_soon_threadsafe(self, callback: Any, *args: Any, context: Any = None) -> Any:  # type: ignore[override]
        self.post(partial(self.call_soon, callback, *args, context=context))
