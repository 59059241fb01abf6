"""A series against the clock, in few enough points to keep in its summary."""

from bisect import bisect_right
from collections import defaultdict
from datetime import datetime, timedelta

from measurements.statistics.summary_part import SummaryPart
from measurements.statistics.trials import median_of
from measurements.statistics.windows.blocks import EPOCH, microseconds
from measurements.statistics.windows.tally import Tally

MOST_POINTS = 120
_CURVE_OF = {"startup": "startup_ms", "step": "command_ms", "exec": "command_ms"}


class Point(SummaryPart):
    at: datetime
    """The middle of its bin."""
    round: int
    in_flight: float
    failed: int = 0
    startup_ms: float | None = None
    """The median of those that began in the bin, like `command_ms`."""
    command_ms: float | None = None


def timeline_of(tally: Tally) -> list[Point]:
    """Empty for so many windows that each would be a point or two."""
    bins = tally.bins.placed(MOST_POINTS) if len(tally.starts_us) <= MOST_POINTS else []
    places = [(each.round, each.from_us) for each in bins]
    times: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for each in tally.kept.samples:
        if each.metric in _CURVE_OF and each.started_at and each.duration_ms is not None:
            window, moment = each.round or 0, microseconds(each.started_at)
            place = bisect_right(places, (window, moment)) - 1
            if place >= 0 and bins[place].round == window and moment < bins[place].to_us:
                times[place][_CURVE_OF[each.metric]].append(each.duration_ms)
    return [
        Point(
            at=EPOCH + timedelta(microseconds=(each.from_us + each.to_us) // 2),
            round=each.round,
            in_flight=round(each.in_flight, 2),
            failed=each.sums.failed,
            **{curve: median_of(ms) for curve, ms in times[place].items()},
        )
        for place, each in enumerate(bins)
    ]
