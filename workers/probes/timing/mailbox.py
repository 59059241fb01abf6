"""A queue for one reader, which any thread or signal handler may write to.

`queue.Queue` can deadlock in a signal handler. `SimpleQueue.get` waits for ever if its timeout passes before
it has begun to wait, which happens with a timeout of microseconds.
"""

import threading
from collections import deque
from contextlib import suppress
from typing import Generic, TypeVar

T = TypeVar("T")


class Mailbox(Generic[T]):
    def __init__(self) -> None:
        self._items = deque[T]()
        self._bell = threading.Lock()
        """Released when something arrives."""
        self._bell.acquire()

    def put(self, item: T) -> None:
        self._items.append(item)
        if self._bell.locked():
            with suppress(RuntimeError):  # another writer has just released it
                self._bell.release()

    def take_all(self, timeout: float | None) -> list[T]:
        """It may return early with nothing."""
        self._bell.acquire(timeout=-1 if timeout is None else timeout)
        return [self._items.popleft() for _ in range(len(self._items))]
