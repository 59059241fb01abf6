"""What a rollout's sandbox cost its host, where the host could see it."""

from collections.abc import Iterable
from math import fsum

from measurements.samples import Sample
from measurements.statistics.summary_part import SummaryPart


class HostCost(SummaryPart):
    """Means over warm rollouts. A cold one's image is fetched outside its sandbox, where this cannot see."""

    peak_memory_bytes: float | None = None
    highest_memory_bytes: int | None = None
    cpu_seconds: float | None = None
    bytes_written: float | None = None


def host_cost(samples: Iterable[Sample]) -> HostCost | None:
    teardowns = (each for each in samples if each.metric == "teardown" and each.cache != "cold")
    ends = [each for each in teardowns if each.duration_ms is not None]
    peaks = [each.peak_memory_bytes for each in ends if each.peak_memory_bytes is not None]
    cost = HostCost(
        peak_memory_bytes=_mean(peaks),
        highest_memory_bytes=max(peaks, default=None),
        cpu_seconds=_mean(each.cpu_seconds for each in ends),
        bytes_written=_mean(each.bytes_written for each in ends),
    )
    return None if cost == HostCost() else cost


def _mean(values: Iterable[float | None]) -> float | None:
    known = [each for each in values if each is not None]
    return fsum(known) / len(known) if known else None
