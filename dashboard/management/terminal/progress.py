"""A command's progress on standard error: a bar at a terminal, and a line a step in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from dashboard.presentation.text import cannot_run
from dashboard.presentation.wrapping import printable, say
from workers.probes import events

# A log gets a line for each twentieth of a stage's rounds, and at least this often while rounds begin.
LOGGED_STEPS = 20
LOG_SECONDS = 30


def _is_step(activity: events.Activity) -> bool:
    if isinstance(activity, events.WindowProgress):
        return False
    if not isinstance(activity, events.RoundBegun) or activity.number == 1:
        return True
    return activity.number * LOGGED_STEPS // activity.of > (activity.number - 1) * LOGGED_STEPS // activity.of


@contextmanager
def progress_display() -> Iterator[Callable[[events.Event], None]]:
    """The bar is drawn only when an event comes, which is while no timer runs."""
    console = Console(stderr=True, soft_wrap=True)
    title = TextColumn("{task.description}", markup=False)
    columns = (title, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    is_log = not console.is_interactive
    bar = Progress(*columns, console=console, auto_refresh=False, transient=True, disable=is_log)
    task = bar.add_task("starting", total=None)
    logged_at = 0.0

    def watch(event: events.Event) -> None:
        nonlocal logged_at
        match event:
            case events.Notice(text):
                say(text)
            case events.Activity(text):
                bar.update(task, description=printable(text))
                if is_log and (_is_step(event) or time.monotonic() - logged_at > LOG_SECONDS):
                    say(text)
                    logged_at = time.monotonic()
            case events.RoundsPlanned(rounds):
                bar.update(task, total=rounds)
            case events.RoundDone(number):
                bar.update(task, completed=number)
            case events.BackendChecked(backend, problem, remedy) if problem:
                say(f"{backend} {cannot_run(problem, remedy)}")
        bar.refresh()

    with bar:
        yield watch
