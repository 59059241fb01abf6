"""Read the samples CSV."""

from typing import TextIO

from measurements.errors import InputError
from measurements.formats.cells import unguard
from measurements.formats.columns import SAMPLE_COLUMNS
from measurements.formats.document import RunDocument, check_sample, one_of
from measurements.formats.grouping import OF_SERIES, Grouping, OpenSeries
from measurements.formats.notation import read_decimal, read_moment, read_whole
from measurements.formats.table import Table
from measurements.samples import METRICS, Sample, Status

REQUIRED = ("backend", "metric", "duration_ms")

_OF_SAMPLE = (
    *("trial", "metric", "status", "duration_ms", "round", "started_at", "error", "lost_ms"),
    *("bytes_fetched", "bytes_published", "late_ms", "memory_bytes", "reward", "trial_image"),
)
_METRICS = {metric: metric for metric in METRICS}
_STATUSES = {status.value: status for status in Status}


def read_samples_csv(text: TextIO) -> list[RunDocument]:
    # `origin` is not read: whatever a file says, its runs are imported ones.
    table = Table(text, [name for name in SAMPLE_COLUMNS if name != "origin"], REQUIRED)
    mark = table.decimal_mark(("duration_ms", "lost_ms", "late_ms", "reward"))
    of_series, of_sample = table.picker(OF_SERIES), table.picker(_OF_SAMPLE)
    of_gaps = table.picker(("run", "not_supported"))
    has_trials = "trial" in table.header
    grouping = Grouping(mark)
    # Most cells repeat for a whole series, so they are read once for each distinct set of them.
    seen: dict[tuple[str, ...], OpenSeries] = {}
    for row in table.rows():
        try:
            key = of_series(row)
            series = seen.get(key)
            if series is None:
                if table.repeats_header(row):
                    continue
                series = seen[key] = grouping.series_of(key)
            series.add(_sample(of_sample(row), mark, None if has_trials else series))
            run, gaps = of_gaps(row)
            if gaps.strip():
                grouping.add_gaps(run, unguard(gaps))
        except InputError as error:
            raise InputError(f"line {table.line}: {error}") from None
    if not seen:
        raise InputError("there is a header but no sample")
    return grouping.documents()


def _sample(cells: tuple[str, ...], mark: str, numbering: OpenSeries | None) -> Sample:
    trial_text, metric_text, status_text, duration, round_, started, error, lost = cells[:8]
    fetched, published, late, memory, reward, image = cells[8:]
    metric = _METRICS.get(metric_text) or one_of("metric", metric_text.strip().lower(), METRICS)
    trial = numbering.next_trial(metric) if numbering else read_whole("trial", trial_text, mark)
    if trial is None:
        raise InputError("trial is blank; fill it in on every row, or remove the column")
    status = _STATUSES.get(status_text) or _status(status_text, error)
    duration_ms = read_decimal("duration_ms", duration, mark)
    lost_ms = read_decimal("lost_ms", lost, mark) if lost else None
    if duration_ms is not None and status is not Status.OK:
        # Other tools give a failure a time, often 0. It must never count as a timing.
        duration_ms, lost_ms = None, (duration_ms or None) if lost_ms is None else lost_ms
    sample = Sample(
        trial,
        metric,
        status,
        duration_ms,
        read_whole("round", round_, mark),
        read_moment("started_at", started) if started else None,
        unguard(error) if error.strip() else "",
        lost_ms,
        read_whole("bytes_fetched", fetched, mark) if fetched else None,
        read_whole("bytes_published", published, mark) if published else None,
        read_decimal("late_ms", late, mark) if late else None,
        read_whole("memory_bytes", memory, mark) if memory else None,
        read_decimal("reward", reward, mark) if reward else None,
        unguard(image.strip()) if image else "",
    )
    return check_sample(sample)


def _status(text: str, error: str) -> Status:
    if text.strip():
        return Status(one_of("status", text.strip().lower(), _STATUSES))
    return Status.FAILED if error.strip() else Status.OK
