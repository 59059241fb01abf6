"""A job as CSV: a row for each rollout, or a row for each span in the format that `envtax audit` reads."""

from collections.abc import Iterable, Iterator, Sequence

from measurements.formats.cells import cells
from measurements.jobs.models import Job, as_rollouts
from measurements.jobs.readers.spans.columns import COLUMNS, Details
from measurements.jobs.rollout import PHASES, QUEUE, ROLLOUTS_A_BATCH, TRAIN, Rollout, Span

ROLLOUT_COLUMNS = (
    *("rollout", "task", "backend", "iteration", "started", "total", *PHASES),
    *("turns", "reward", "failure", "lost", "group", QUEUE),
)


def rollouts_csv(job: Job, with_commands: bool) -> Iterator[bytes]:
    """It has no commands in any case."""
    yield _lines([ROLLOUT_COLUMNS])
    for each in _in_order(job):
        seconds = each.seconds()
        times = map(_rounded, (each.started, each.total, *map(seconds.get, PHASES)))
        names = (each.name, each.task, each.backend, each.iteration)
        others = each.turns, each.reward, each.failure, each.lost, each.group, _rounded(each.queued)
        yield _lines([(*names, *times, *others)])


def spans_csv(job: Job, with_commands: bool) -> Iterator[bytes]:
    yield _lines([COLUMNS])
    for each in _in_order(job):
        yield _lines(_span_rows(each, with_commands))
    for iteration, (start, end) in job.training.items():
        row = {"phase": TRAIN, "start": _rounded(start), "end": _rounded(end), "iteration": iteration}
        yield _lines([list(map(row.get, COLUMNS))])


WRITERS = {"rollouts": rollouts_csv, "spans": spans_csv}


def _span_rows(rollout: Rollout, with_commands: bool) -> Iterator[Sequence[object]]:
    """A rollout with no spans still needs a row."""
    now, details = rollout.started or 0.0, Details.cell_of(rollout)
    waits = [] if rollout.queued is None else [Span(QUEUE, rollout.queued)]
    now -= rollout.queued or 0
    for span in waits + (rollout.spans or [Span("unknown", None)]):
        start, command = now, span.command if with_commands else ""
        now += span.seconds or 0
        times = _rounded(start), None if span.seconds is None else _rounded(now)
        yield (
            *(rollout.name or rollout.key, span.phase, *times, rollout.backend, rollout.iteration),
            *(command, rollout.lost or None, rollout.task, rollout.reward, span.exit_code),
            *(span.timed_out or None, rollout.key, details, rollout.group),
        )
        details = ""


def _in_order(job: Job) -> Iterator[Rollout]:
    """No cursor stays open between two rows, since a download may be slow. Keys outlast a new audit."""
    keys = list(job.rollouts.order_by("started", "id").values_list("key", flat=True))
    for first in range(0, len(keys), ROLLOUTS_A_BATCH):
        some = keys[first : first + ROLLOUTS_A_BATCH]
        by_key = {each.key: each for each in as_rollouts(job.rollouts.filter(key__in=some))}
        yield from filter(None, map(by_key.get, some))


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 6)


def _lines(rows: Iterable[Sequence[object]]) -> bytes:
    return "".join(f"{cells(row)}\r\n" for row in rows).encode()
