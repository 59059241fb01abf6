"""A long command's steps on standard error: a spinner at a terminal, and a line a step in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from threading import Event, Thread

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from dashboard.presentation.wrapping import printable, say
from workers.images.steps import Announce

# A log's first lines are held back this long, so that input that is refused at once gives only its error.
HOLD_SECONDS = 1
# A step that lasts is repeated, so that whoever follows the log can tell that the command is alive.
REPEAT_SECONDS = 10


@contextmanager
def step_display() -> Iterator[Announce]:
    console = Console(stderr=True)
    with _spinner(console) if console.is_interactive else _log() as announce:
        yield announce


@contextmanager
def _spinner(console: Console) -> Iterator[Announce]:
    columns = (SpinnerColumn("line"), TextColumn("{task.description}", markup=False), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True) as progress:
        task = progress.add_task("", total=None)
        yield lambda step: progress.update(task, description=printable(step), refresh=True)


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
