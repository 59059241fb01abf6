"""The event loop of trials. They have no sockets to watch, so it sleeps on a queue.

asyncio's own loop is woken through a socket, which costs each call three times as much CPU time.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from selectors import SelectSelector
from typing import Any

from workers.probes.timing.mailbox import Mailbox


class _Selector(SelectSelector):
    def __init__(self) -> None:
        super().__init__()
        self.callbacks = Mailbox[Callable[[], object]]()

    def select(self, timeout: float | None = None) -> list[Any]:
        for callback in self.callbacks.take_all(timeout):
            callback()
        return []


class EventLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        super().__init__(selector := _Selector())
        self.post = selector.callbacks.put
        """Has the loop make a call. Safe from any thread or a signal, and after the loop has closed."""

    def call_soon_threadsafe(self, callback: Any, *args: Any, context: Any = None) -> Any:  # type: ignore[override]
        self.post(partial(self.call_soon, callback, *args, context=context))
