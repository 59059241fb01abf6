"""The progress of a command that times nothing, and whose steps may be long and silent."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from threading import Event, Thread

from dashboard.management.terminal.progress import progress_display
from dashboard.presentation.wrapping import say
from workers.images.steps import Announce
from workers.probes.events import Activity

# A log's first lines are held back this long, so that input that is refused at once gives only its error.
HOLD_SECONDS = 1
# A step that lasts is repeated, so that whoever follows the log can tell that the command is alive.
REPEAT_SECONDS = 10


@contextmanager
def step_display() -> Iterator[Announce]:
    with _log() as log, progress_display(log, animated=True) as watch:
        yield lambda step: watch(Activity(step))


@contextmanager
def _log() -> Iterator[Announce]:
    steps: SimpleQueue[str | None] = SimpleQueue()
    ended, succeeded = Event(), Event()

    def write() -> None:
        if not ended.wait(HOLD_SECONDS) or succeeded.is_set():
            _write_steps(steps)

    writer = Thread(target=write, daemon=True)
    writer.start()
    try:
        yield steps.put
        succeeded.set()
    finally:
        steps.put(None)
        ended.set()
        writer.join()


def _write_steps(steps: SimpleQueue[str | None]) -> None:
    """Until None comes."""
    step, began = steps.get(), time.monotonic()
    lasted = ""
    while step:
        say(step + lasted)
        try:
            step, lasted = steps.get(timeout=REPEAT_SECONDS), ""
            began = time.monotonic()
        except Empty:
            lasted = f", {time.monotonic() - began:.0f} s so far"
