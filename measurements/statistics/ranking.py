"""Ranks that claim no more than the comparisons do."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations

from measurements.statistics.comparison import Verdict, compare
from measurements.statistics.intervals import MIN_UNITS
from measurements.statistics.summary import Summary
from measurements.units import share

# Failures have no duration, so a backend that fails its slow trials would otherwise look fast.
MAX_FAILURE_RATE = 0.05


@dataclass(frozen=True)
class Placing:
    name: str
    rank: int | None
    """1 plus the number of backends that are clearly faster. None for one listed after the ranked ones."""
    shared: bool = False
    why_unranked: str = ""


def fails_too_often(summary: Summary) -> bool:
    return summary.failure_rate > MAX_FAILURE_RATE


def rank(
    summaries: Mapping[str, Summary | None], metric: str, paired: bool | Callable[[str, str], bool]
) -> list[Placing]:
    """By rank and then by median, with the unranked last.

    Where the summaries come from several runs, `paired` says of two names whether they share one.
    """
    measured = {
        name: each.metrics[metric] for name, each in summaries.items() if each and metric in each.metrics
    }
    medians = {name: each.median_ms for name, each in measured.items() if each.median_ms is not None}
    names = sorted(summaries, key=lambda name: (medians.get(name, float("inf")), name))
    reasons = {name: _why_unranked(summaries[name], metric) for name in names}
    ranked = [name for name in names if not reasons[name]]

    beaten = dict.fromkeys(ranked, 0)
    for a, b in combinations(ranked, 2):
        verdict = compare(measured[a], measured[b], paired(a, b) if callable(paired) else paired).verdict
        beaten[b] += verdict is Verdict.FASTER
        beaten[a] += verdict is Verdict.SLOWER
    sharing = Counter(beaten.values())
    return [
        *(
            Placing(name, 1 + beaten[name], sharing[beaten[name]] > 1)
            for name in sorted(ranked, key=beaten.__getitem__)
        ),
        *(Placing(name, None, why_unranked=reasons[name]) for name in names if reasons[name]),
    ]


def _why_unranked(summary: Summary | None, metric: str) -> str:
    if summary and fails_too_often(summary):
        return f"{share(summary.failure_rate)} of trials failed"
    if summary is None or metric not in summary.metrics:
        return "not measured"
    if summary.metrics[metric].units < MIN_UNITS:
        return f"fewer than {MIN_UNITS} {summary.case.kind.unit}s"
    return ""
