"""Keeps Python's garbage collector out of the timers. With 10,000 rollouts alive, one pass takes 0.7 s."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

MOST_GROWTH = 1.25


@contextmanager
def collector_paused() -> Iterator[Callable[[], None]]:
    """Yields a call for a long pause to make now and then. It collects only if memory has really grown."""
    blocks = sys.getallocatedblocks()

    def collect_if_grown() -> None:
        nonlocal blocks
        if sys.getallocatedblocks() > MOST_GROWTH * blocks:
            gc.collect()
            blocks = sys.getallocatedblocks()

    gc.disable()
    try:
        yield collect_if_grown
    finally:
        gc.enable()
