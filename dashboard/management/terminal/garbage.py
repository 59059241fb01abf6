import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def no_cycle_collection() -> Iterator[None]:
    """What is read from a file forms no cycles, and looking through all of it again and again is slow."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
