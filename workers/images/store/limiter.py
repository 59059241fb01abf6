"""Shares a link's time among the responses that are being sent."""

import threading
import time
from collections.abc import Callable, Iterator

from workers.images.store.link import Link

SLICE_SECONDS = 0.001
"""A response holds the link this long at a time, so that a small one never waits for a whole layer."""

SMALLEST_SLICE = 1500
"""One Ethernet frame."""

LARGEST_SLICE = 1024 * 1024
"""Bounds how far the count of bytes can run ahead of a client that stops reading."""

CATCH_UP_SECONDS = 0.02
"""A sender that woke late may use this much of the time that the link stood idle, as a network card
goes on sending from its buffer. Without it, a busy host would get a slower link than the one we state."""


class Limiter:
    def __init__(
        self,
        link: Link,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._link = link
        self._clock = clock
        self._sleep = sleep
        self._lock = threading.Lock()
        self._free_at = 0.0

    def delay(self) -> float:
        """Wait out a request's delay, and return the time from which its response may use the link."""
        ready = self._clock() + self._link.delay_seconds
        self._sleep_until(ready)
        return ready

    def slices(self, length: int, ready: float) -> Iterator[int]:
        """Cut `length` bytes into slices, and yield each size once the link would have carried it."""
        rate = (self._link.bits_per_second or 0) / 8
        most = min(max(int(rate * SLICE_SECONDS), SMALLEST_SLICE), LARGEST_SLICE) if rate else LARGEST_SLICE
        for sent in range(0, length, most):
            size = min(most, length - sent)
            if rate:
                with self._lock:
                    start = max(self._free_at, ready, self._clock() - CATCH_UP_SECONDS)
                    ready = self._free_at = start + size / rate
                self._sleep_until(ready)
            yield size

    def _sleep_until(self, moment: float) -> None:
        if (remaining := moment - self._clock()) > 0:
            self._sleep(remaining)
