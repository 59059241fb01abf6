"""What a series shows under load: throughput, and whether our own client kept up."""

import numpy as np

from measurements.samples import Case
from measurements.statistics.columns import Columns, median_of_known
from measurements.statistics.intervals import NANOSECOND_MS, Floats, quantile

# Starts that are late by a tenth of a startup are no longer the load that was asked for.
LATE_SHARE = 0.1
# Waking a thread can take this long on an idle host, however fast the backend is.
LATE_FLOOR_MS = 1.0


def throughput(case: Case, columns: Columns) -> float | None:
    """Sandboxes made ready a second: the median over the bursts, or over the windows of arrivals."""
    if case.scenario not in ("burst", "steady"):
        return None
    ready = columns.rows[columns.is_metric("startup") & columns.ok]
    if not len(ready):
        return None
    ready = ready[np.argsort(ready["round"], kind="stable")]
    rounds = np.split(ready, np.unique(ready["round"], return_index=True)[1][1:])
    if case.scenario == "burst":
        rates = [_burst_rate(each["started_s"], each["late_ms"], each["ms"]) for each in rounds]
    else:
        rates = [_steady_rate(each["started_s"], each["ms"]) for each in rounds]
    return median_of_known(np.array(rates))


def lateness(columns: Columns) -> tuple[float, float, float] | tuple[None, None, None]:
    """The median, 95th percentile and largest delay between a trial's intended start and its true one."""
    late_ms = columns.rows["late_ms"][columns.is_metric("startup")]
    late_ms = late_ms[~np.isnan(late_ms)]
    if not len(late_ms):
        return None, None, None
    late_ms.sort()
    return quantile(late_ms, 0.5), quantile(late_ms, 0.95), quantile(late_ms, 1)


def is_client_limited(late_p95_ms: float | None, startup_ms: float | None) -> bool:
    if late_p95_ms is None or startup_ms is None:
        return False
    return late_p95_ms > max(LATE_FLOOR_MS, LATE_SHARE * startup_ms)


def _burst_rate(started_s: Floats, late_ms: Floats, startup_ms: Floats) -> float:
    """From the common release until the last sandbox is ready."""
    if np.isnan(late_ms).any():
        late_ms = np.nan_to_num((started_s - started_s.min()) * 1000)
    return _per_second(len(startup_ms), float((late_ms + startup_ms).max()))


def _steady_rate(started_s: Floats, startup_ms: Floats) -> float:
    """From the first sandbox ready to the last, which gives the arrival rate if the backend keeps up."""
    ready_ms = (started_s - started_s.min()) * 1000 + startup_ms
    return _per_second(len(ready_ms) - 1, float(np.ptp(ready_ms)))


def _per_second(count: int, ms: float) -> float:
    return count * 1000 / ms if ms >= NANOSECOND_MS else np.nan
