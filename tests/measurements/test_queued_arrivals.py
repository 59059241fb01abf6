"""Starts that wait in one queue are not independent observations."""

from datetime import UTC, datetime, timedelta

import numpy as np

from measurements.samples import Case, Sample
from measurements.statistics.comparison import compare
from measurements.statistics.summary import summarize

START = datetime(2026, 3, 1, tzinfo=UTC)
GAP_MS, MEAN_WORK_MS, WINDOWS, ARRIVALS = 100, 90, 6, 40


def queued_startups(random):
    samples = []
    for window in range(WINDOWS):
        took = 0.0
        for place, work in enumerate(random.exponential(MEAN_WORK_MS, ARRIVALS)):
            took = max(0, took - GAP_MS) + work
            at = START + timedelta(minutes=window, milliseconds=place * GAP_MS)
            samples.append(Sample(len(samples), "startup", duration_ms=took, round=window, started_at=at))
    return summarize(Case("steady", rate=10), samples).metrics["startup"]


def test_two_runs_of_one_queue_are_seldom_called_different():
    random = np.random.default_rng(1)
    pairs = ((queued_startups(random), queued_startups(random)) for _ in range(60))
    wrong = sum(compare(a, b, paired=False).verdict in ("faster", "slower") for a, b in pairs)
    assert wrong <= 3
