"""A stopwatch of our own around a tool's calls. It writes to the working folder."""

import json
import time
from contextlib import contextmanager
from pathlib import Path

FILE = Path("truth.txt").resolve()


def note(phase, seconds):
    with FILE.open("a") as file:
        print(json.dumps([phase, seconds]), file=file)


@contextmanager
def timing(phase):
    began = time.monotonic()
    try:
        yield
    finally:
        note(phase, time.monotonic() - began)


def time_calls(owner, name, phase):
    """Of a coroutine, which may be a method or a class method."""
    original = getattr(owner, name)

    async def timed(*arguments, **options):
        with timing(phase):
            return await original(*arguments, **options)

    setattr(owner, name, timed)
