"""Why starts were refused: because they came too fast, or because the backend was full."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from measurements.samples import PART_OF, Sample, Status
from measurements.statistics.intervals import Floats
from measurements.statistics.summary_part import SummaryPart

# Fewer may be chance.
LEAST_STARTS = 5
# Of the refusals, the share that must have met a full backend.
MOSTLY = 0.9
# A server may count starts over any of these.
RATE_SECONDS = (0.1, 0.3, 1.0, 3.0)
# In standard errors. Refusals at random pass it about once in a thousand series, over all four spans.
LEAST_SCORE = 3.5


class StartLimit(SummaryPart):
    kind: Literal["rate", "count"]
    most: float
    """The starts in the second before a usual refusal, or the sandboxes that it held at once."""


def start_limit(samples: Sequence[Sample]) -> StartLimit | None:
    """From every sample of a series. None where refusals follow neither, as random failures do not."""
    startups = [each for each in samples if each.metric == "startup"]
    refused = _moments(each for each in startups if each.status is Status.FAILED)
    accepted = _moments(each for each in startups if each.status is Status.OK)
    if min(len(refused), len(accepted)) < LEAST_STARTS:
        return None
    lasts = [each for each in samples if each.metric == "teardown" or _fails_after_starting(each)]

    def held(moments: Floats, ends: Floats) -> Floats:
        return _until(accepted, moments) - _until(ends, moments)

    def recent(moments: Floats, seconds: float) -> Floats:
        return np.searchsorted(accepted, moments) - _until(accepted, moments - seconds)

    # A sandbox frees its place at some moment during its teardown.
    most_held = held(accepted, _moments(lasts)).max()
    if np.mean(held(refused, _moments(lasts, at_end=True)) >= most_held) >= MOSTLY:
        return StartLimit(kind="count", most=most_held)
    if max(_score(recent(refused, each), recent(accepted, each)) for each in RATE_SECONDS) >= LEAST_SCORE:
        return StartLimit(kind="rate", most=np.median(recent(refused, 1)))
    return None


def _moments(samples: Iterable[Sample], at_end: bool = False) -> Floats:
    return np.sort(
        [
            each.started_at.timestamp() + at_end * (each.duration_ms or each.lost_ms or 0) / 1000
            for each in samples
            if each.started_at
        ]
    )


def _until(events: Floats, moments: Floats) -> Floats:
    return np.searchsorted(events, moments, side="right").astype(float)


def _score(a: Floats, b: Floats) -> float:
    """How far the mean of `a` is above that of `b`, in standard errors."""
    spread = np.concatenate([a, b]).std() * math.sqrt(1 / len(a) + 1 / len(b))
    return float((a.mean() - b.mean()) / spread) if spread else 0.0


def _fails_after_starting(sample: Sample) -> bool:
    return sample.duration_ms is None and sample.metric != "startup" and sample.metric not in PART_OF
