"""A series' samples as arrays, in an order that does not depend on the order of the rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from measurements.samples import METRICS, PART_OF, Case, Sample, Status
from measurements.statistics.intervals import Floats, Ints, median

Mask = NDArray[np.bool_]

STATUSES = tuple(Status)
_METRIC_CODES = {metric: code for code, metric in enumerate(METRICS)}
_STATUS_CODES = {status: code for code, status in enumerate(STATUSES)}
_OPTIONAL = ("round", "bytes_fetched", "bytes_published", "late_ms", "memory_bytes", "reward")
_ROW = np.dtype(
    [("trial", "i8"), ("metric", "i1"), ("status", "i1"), ("error", "i4"), ("image", "i4"), ("ms", "f8")]
    + [(name, "f8") for name in ("started_s", *_OPTIONAL)]
)


@dataclass(frozen=True)
class Columns:
    rows: NDArray[Any]
    """One record a sample, with NaN for what is not known. `ms` is a duration or a failure's lost time."""
    errors: list[str]
    images: list[str]
    ok: Mask
    known_ms: Floats
    """`ms`, with 0 for NaN."""
    trial_of_row: Ints
    """Trials and units are numbered from 0 without gaps."""
    unit_of_trial: Ints
    trial_failed: Mask
    round_of_unit: Floats

    @classmethod
    def of(cls, case: Case, samples: Iterable[Sample]) -> "Columns":
        samples = list(samples)
        errors, images = (list(dict.fromkeys(map(attrgetter(name), samples))) for name in ("error", "image"))
        rows = _read(samples, errors, images)
        rows = rows.take(np.lexsort((rows["ms"], rows["status"], rows["metric"], rows["trial"])))
        begins_trial = first_of_each(rows["trial"])
        first_rows, trial_of_row = begins_trial.nonzero()[0], begins_trial.cumsum() - 1
        ok = rows["status"] == _STATUS_CODES[Status.OK]
        known_ms = np.where(np.isnan(rows["ms"]), 0, rows["ms"])
        failed = np.bincount(trial_of_row[~ok], minlength=len(first_rows)) > 0
        rounds = np.fmin.reduceat(rows["round"], first_rows)
        if case.scenario == "burst":
            # Trials without a round fall into one burst, since nothing shows that they are independent.
            rounds, unit_of_trial = np.unique(rounds, return_inverse=True)
        else:
            unit_of_trial = np.arange(len(first_rows))
        return cls(rows, errors, images, ok, known_ms, trial_of_row, unit_of_trial, failed, rounds)

    @property
    def trials(self) -> int:
        return len(self.trial_failed)

    @property
    def units(self) -> int:
        return len(self.round_of_unit)

    @property
    def metrics(self) -> list[str]:
        """Those with any sample."""
        return [METRICS[code] for code in np.flatnonzero(np.bincount(self.rows["metric"]))]

    def is_metric(self, *metrics: str) -> Mask:
        return _by_code(metrics).take(self.rows["metric"])

    def is_part(self) -> Mask:
        return self.is_metric(*PART_OF)

    def unit_of(self, chosen: Mask) -> Ints:
        return self.unit_of_trial[self.trial_of_row[chosen]]

    def count_by_trial(self, chosen: Mask) -> Ints:
        return np.bincount(self.trial_of_row[chosen], minlength=self.trials)

    def ms_by_trial(self, chosen: Mask) -> Floats:
        """The sum over each trial, in which an unknown time counts as none."""
        return np.bincount(self.trial_of_row[chosen], self.known_ms[chosen], self.trials).astype(np.float64)


def first_of_each(ordered: NDArray[Any]) -> Mask:
    """Where a value differs from the one before it."""
    first = np.empty(len(ordered), bool)
    first[:1], first[1:] = True, ordered[1:] != ordered[:-1]
    return first


def medians_by_group(groups: Ints, values: Floats) -> tuple[Ints, Floats]:
    """The groups that occur, in order, and the median of each."""
    ordered = values[np.lexsort((values, groups))]
    sizes = np.bincount(groups)
    [found] = sizes.nonzero()
    if len(found) == len(values):
        return found, ordered
    sizes = sizes[found]
    starts = sizes.cumsum() - sizes
    return found, (ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2


def median_of_known(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return median(np.sort(known)) if len(known) else None


@cache
def _by_code(metrics: tuple[str, ...]) -> Mask:
    return np.array([metric in metrics for metric in METRICS])


def _read(samples: Sequence[Sample], errors: list[str], images: list[str]) -> NDArray[Any]:
    error_codes, image_codes = ({text: code for code, text in enumerate(each)} for each in (errors, images))
    rows = np.empty(len(samples), _ROW)
    rows["trial"] = [each.trial for each in samples]
    rows["metric"] = [_METRIC_CODES[each.metric] for each in samples]
    rows["status"] = [_STATUS_CODES[each.status] for each in samples]
    rows["error"] = [error_codes[each.error] for each in samples] if errors[1:] else 0
    rows["image"] = [image_codes[each.image] for each in samples] if images[1:] else 0
    rows["ms"] = [each.lost_ms if each.duration_ms is None else each.duration_ms for each in samples]
    rows["started_s"] = [
        each.started_at.timestamp() if each.metric == "startup" and each.started_at else np.nan
        for each in samples
    ]
    for name in _OPTIONAL:
        values = list(map(attrgetter(name), samples))
        # Most are empty throughout, and numpy is slow to turn None into NaN.
        rows[name] = np.nan if values.count(None) == len(values) else values
    return rows
