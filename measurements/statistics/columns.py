"""A series' samples as arrays, in an order that does not depend on the order of the rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from measurements.samples import METRICS, PART_OF, Case, Sample, Status
from measurements.statistics.intervals import Floats, Ints

Mask = NDArray[np.bool_]

STATUSES = tuple(Status)
_OPTIONAL = ("round", "started_s", "bytes_fetched", "bytes_published", "late_ms", "memory_bytes", "reward")
_ROW = np.dtype(
    [("trial", "i8"), ("metric", "i1"), ("status", "i1"), ("error", "i4"), ("image", "i4"), ("ms", "f8")]
    + [(name, "f8") for name in _OPTIONAL]
)


@dataclass(frozen=True)
class Columns:
    rows: NDArray[Any]
    """One record a sample, with NaN for what is not known. `ms` is a duration or a failure's lost time."""
    errors: list[str]
    images: list[str]
    ok: Mask
    trial_of_row: Ints
    """Trials and units are numbered from 0 without gaps."""
    unit_of_trial: Ints
    trial_failed: Mask
    round_of_unit: Floats

    @classmethod
    def of(cls, case: Case, samples: Iterable[Sample]) -> "Columns":
        errors: dict[str, int] = {}
        images: dict[str, int] = {}
        rows = _read(samples, errors, images)
        rows = rows[np.lexsort((rows["ms"], rows["status"], rows["metric"], rows["trial"]))]
        _, first_rows, trial_of_row = np.unique(rows["trial"], return_index=True, return_inverse=True)
        ok = rows["status"] == STATUSES.index(Status.OK)
        failed = np.bincount(trial_of_row[~ok], minlength=len(first_rows)) > 0
        rounds = np.fmin.reduceat(rows["round"], first_rows)
        if case.scenario == "burst":
            # Trials without a round fall into one burst, since nothing shows that they are independent.
            rounds, unit_of_trial = np.unique(rounds, return_inverse=True)
        else:
            unit_of_trial = np.arange(len(first_rows))
        return cls(rows, list(errors), list(images), ok, trial_of_row, unit_of_trial, failed, rounds)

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
        wanted = np.array([metric in metrics for metric in METRICS])
        return np.asarray(wanted[self.rows["metric"]])

    def is_part(self) -> Mask:
        return self.is_metric(*PART_OF)

    def unit_of(self, chosen: Mask) -> Ints:
        return self.unit_of_trial[self.trial_of_row[chosen]]

    def count_by_trial(self, chosen: Mask) -> Ints:
        return np.bincount(self.trial_of_row[chosen], minlength=self.trials)

    def ms_by_trial(self, chosen: Mask) -> Floats:
        """The sum over each trial, in which an unknown time counts as none."""
        known_ms = np.nan_to_num(self.rows["ms"][chosen])
        return np.bincount(self.trial_of_row[chosen], known_ms, self.trials).astype(np.float64)


def medians_by_group(groups: Ints, values: Floats) -> tuple[Ints, Floats]:
    """The groups that occur, in order, and the median of each."""
    order = np.lexsort((values, groups))
    sizes = np.bincount(groups)
    found = np.flatnonzero(sizes)
    sizes = sizes[found]
    starts = sizes.cumsum() - sizes
    ordered = values[order]
    return found, (ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2


def median_of_known(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else None


def _read(samples: Iterable[Sample], errors: dict[str, int], images: dict[str, int]) -> NDArray[Any]:
    metric_codes = {metric: code for code, metric in enumerate(METRICS)}
    status_codes = {status: code for code, status in enumerate(STATUSES)}
    records = (
        (
            sample.trial,
            metric_codes[sample.metric],
            status_codes[sample.status],
            errors.setdefault(sample.error, len(errors)),
            images.setdefault(sample.image, len(images)),
            sample.lost_ms if sample.duration_ms is None else sample.duration_ms,
            sample.round,
            sample.started_at.timestamp() if sample.started_at and sample.metric == "startup" else None,
            sample.bytes_fetched,
            sample.bytes_published,
            sample.late_ms,
            sample.memory_bytes,
            sample.reward,
        )
        for sample in samples
    )
    return np.fromiter(records, _ROW)
