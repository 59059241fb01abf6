"""What a series shows under load: throughput, and whether our own client kept up."""

from collections import defaultdict
from collections.abc import Iterable
from math import fsum

from measurements.samples import Case, Sample
from measurements.scenarios import Load
from measurements.statistics.intervals import NANOSECOND_MS
from measurements.statistics.quantiles import quantile
from measurements.statistics.trials import Trials, median_of

# Starts that are late by a tenth of a startup are no longer the load that was asked for.
LATE_SHARE = 0.1
# Waking a thread can take this long on an idle host, however fast the backend is.
LATE_FLOOR_MS = 1.0
# A rollout's lateness is taken off its time, so it matters only once it thins the load.
ROLLOUTS_LATE_FLOOR_MS = 50.0


def throughput(case: Case, trials: Trials) -> float | None:
    """Sandboxes made ready a second: the median over the bursts, or over the windows of arrivals."""
    if case.kind.load not in (Load.AT_ONCE, Load.RATE):
        return None
    rounds = defaultdict(list)
    for each in trials.samples:
        if each.metric == "startup" and each.duration_ms is not None:
            rounds[each.round].append(each)
    rates = map(_burst_rate if case.kind.load is Load.AT_ONCE else _steady_rate, rounds.values())
    known = [rate for rate in rates if rate is not None]
    return median_of(known) if known else None


def lateness(samples: Iterable[Sample]) -> tuple[float, float, float] | tuple[None, None, None]:
    """The median, 95th percentile and largest delay of a start, or of a rollout's step."""
    on_time = ("startup", "step")
    late_ms = sorted(s.late_ms for s in samples if s.late_ms is not None and s.metric in on_time)
    if not late_ms:
        return None, None, None
    return quantile(late_ms, 0.5), quantile(late_ms, 0.95), late_ms[-1]


def is_client_limited(trials: Trials, late_p95_ms: float | None, startup_ms: float | None) -> bool:
    if late_p95_ms is None or startup_ms is None:
        return False
    if trials.case.kind.load is Load.IN_FLIGHT:
        return late_p95_ms > rollouts_late_limit_ms(trials)
    return late_p95_ms > max(LATE_FLOOR_MS, LATE_SHARE * startup_ms)


def rollouts_late_limit_ms(trials: Trials) -> float:
    return max(ROLLOUTS_LATE_FLOOR_MS, LATE_SHARE * _mean_wait_ms(trials))


def _mean_wait_ms(trials: Trials) -> float:
    waits: dict[int, list[float]] = defaultdict(list)
    for each in trials.samples:
        if each.metric == "step":
            waits[each.trial].append(each.waited_ms or 0)
    return fsum(map(max, waits.values())) / max(1, sum(map(len, waits.values())))


def _burst_rate(startups: list[Sample]) -> float | None:
    """From the common release until the last sandbox is ready."""
    late_ms = [each.late_ms for each in startups if each.late_ms is not None]
    if len(late_ms) < len(startups):
        late_ms = _since_first_ms(startups) or [0.0] * len(startups)
    return _per_second(len(startups), max(_ready_ms(startups, late_ms)))


def _steady_rate(startups: list[Sample]) -> float | None:
    """From the first sandbox ready to the last, which gives the arrival rate if the backend keeps up."""
    if not (started_ms := _since_first_ms(startups)):
        return None
    ready_ms = _ready_ms(startups, started_ms)
    return _per_second(len(startups) - 1, max(ready_ms) - min(ready_ms))


def _since_first_ms(startups: list[Sample]) -> list[float]:
    """Empty unless every start time is known."""
    times = [each.started_at.timestamp() for each in startups if each.started_at]
    if len(times) < len(startups):
        return []
    first = min(times)
    return [(time - first) * 1000 for time in times]


def _ready_ms(startups: list[Sample], started_ms: list[float]) -> list[float]:
    return [start + (each.duration_ms or 0) for each, start in zip(startups, started_ms, strict=True)]


def _per_second(count: int, ms: float) -> float | None:
    return count * 1000 / ms if ms >= NANOSECOND_MS else None
