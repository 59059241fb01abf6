"""A run's progress on standard error: a bar at a terminal, and a line a step in a log."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from dashboard.presentation.reports.run import cannot_run
from dashboard.presentation.reports.text import printable
from workers.probes import events
from workers.runs.execution import Watcher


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

    def watch(event: events.Event) -> None:
        match event:
            case events.Activity(text):
                bar.update(task, description=printable(text))
                if not console.is_terminal and (": round " not in text or ": round 1 " in text):
                    console.print(printable(text))
            case events.RoundsPlanned(rounds):
                bar.update(task, total=rounds)
            case events.RoundDone(number):
                bar.update(task, completed=number)
            case events.BackendChecked(backend, problem, remedy) if problem:
                console.print(printable(f"{backend} {cannot_run(problem, remedy)}"))
        bar.refresh()

    with bar:
        yield watch
