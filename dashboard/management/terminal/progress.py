"""A run's progress on standard error: a bar at a terminal, and a line a step in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from dashboard.presentation.text import cannot_run
from dashboard.presentation.wrapping import fill, printable
from workers.probes import events
from workers.runs.probing import Watcher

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
def progress_display() -> Iterator[Watcher]:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    # Drawn only when an event comes, which is while no timer runs.
    bar = Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        auto_refresh=False,
        transient=True,
        disable=not console.is_terminal,
    )
    task = bar.add_task("starting", total=None)

    logged_at = 0.0

    def watch(event: events.Event) -> None:
        nonlocal logged_at
        match event:
            case events.Notice(text):
                console.print(fill(text))
            case events.Activity(text):
                bar.update(task, description=printable(text))
                if not console.is_terminal and (
                    _is_step(event) or time.monotonic() - logged_at > LOG_SECONDS
                ):
                    console.print(fill(text))
                    logged_at = time.monotonic()
            case events.RoundsPlanned(rounds):
                bar.update(task, total=rounds)
            case events.RoundDone(number):
                bar.update(task, completed=number)
            case events.BackendChecked(backend, problem, remedy) if problem:
                console.print(fill(f"{backend} {cannot_run(problem, remedy)}"))
        bar.refresh()

    with bar:
        yield watch
