"""A job as CSV: a row for each rollout, or a row for each span in the format that `envtax audit` reads."""

from collections.abc import Iterable, Iterator, Sequence

from measurements.formats.cells import cells
from measurements.jobs.models import ROWS_PER_FETCH, Job, StoredRollout, as_rollouts
from measurements.jobs.readers import spans
from measurements.jobs.rollout import PHASES, Rollout

ROLLOUT_COLUMNS = (
    *("rollout", "task", "backend", "iteration", "started", "total", *PHASES),
    *("turns", "reward", "failure", "lost"),
)


def rollouts_csv(job: Job, with_commands: bool) -> Iterator[bytes]:
    """It has no commands in any case."""
    yield _lines([ROLLOUT_COLUMNS])
    for each in _in_order(job):
        seconds = each.seconds()
        times = map(_rounded, (each.started, each.total, *map(seconds.get, PHASES)))
        names = (each.name, each.task, each.backend, each.iteration)
        yield _lines([(*names, *times, each.turns, each.reward, each.failure, each.lost)])


def spans_csv(job: Job, with_commands: bool) -> Iterator[bytes]:
    yield _lines([spans.COLUMNS])
    for each in _in_order(job):
        if each.total is not None:  # or its spans would seem to fill its life, and give it a tax
            yield _lines(_span_rows(each, with_commands))


WRITERS = {"rollouts": rollouts_csv, "spans": spans_csv}


def _span_rows(rollout: Rollout, with_commands: bool) -> Iterator[Sequence[object]]:
    now = rollout.started or 0.0
    for span in rollout.spans:
        start, command = now, span.command if with_commands else ""
        now += span.seconds or 0
        if span.seconds is not None or command:
            times = _rounded(start), None if span.seconds is None else _rounded(now)
            yield (
                *(rollout.name, span.phase, *times, rollout.backend, rollout.iteration),
                *(command, rollout.lost or None, rollout.task, rollout.reward, span.exit_code),
            )


def _in_order(job: Job) -> Iterator[Rollout]:
    """No cursor stays open between two rows, since a download may be slow."""
    ids = list(job.rollouts.order_by("started", "id").values_list("pk", flat=True))
    for first in range(0, len(ids), ROWS_PER_FETCH):
        some = StoredRollout.objects.filter(pk__in=ids[first : first + ROWS_PER_FETCH])
        yield from list(as_rollouts(some.order_by("started", "id")))


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 6)


def _lines(rows: Iterable[Sequence[object]]) -> bytes:
    return "".join(f"{cells(row)}\r\n" for row in rows).encode()
