"""Ctrl-C while a command is still loading. It is the first thing to load, so it imports next to nothing."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = 128 + signal.SIGINT


@contextmanager
def exit_at_ctrl_c() -> Iterator[None]:
    """For imports. They leave nothing to clean up, and some turn a KeyboardInterrupt into another error."""
    before = signal.getsignal(signal.SIGINT)
    if before != signal.SIG_IGN:  # as in a script's background job
        signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
