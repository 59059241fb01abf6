"""Ranks that claim no more than the comparisons do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations

from measurements.statistics.comparison import Verdict, compare
from measurements.statistics.intervals import MIN_UNITS
from measurements.summary import Summary
from measurements.units import percent

# Failures have no duration, so a backend that fails its slow trials would otherwise look fast.
MAX_FAILURE_RATE = 0.05


@dataclass(frozen=True)
class Standing:
    name: str
    rank: int | None
    """1, 1, 3 where two share the first. None for a backend listed after the ranked ones."""
    shared: bool = False
    beaten_by: tuple[str, ...] = ()
    """Ranked backends that are clearly faster. One may share its rank, through a third like both."""
    why_unranked: str = ""


def fails_too_often(summary: Summary) -> bool:
    return summary.failure_rate > MAX_FAILURE_RATE


def rank(
    summaries: Mapping[str, Summary | None], metric: str, paired: bool | Callable[[str, str], bool]
) -> list[Standing]:
    """Fastest first, then the unranked. Any two backends that cannot be told apart share a rank.

    Where the summaries come from several runs, `paired` says of two names whether they share one.
    """
    measured = {
        name: each.metrics[metric] for name, each in summaries.items() if each and metric in each.metrics
    }
    medians = {name: each.median_ms for name, each in measured.items() if each.median_ms is not None}
    names = sorted(summaries, key=lambda name: (medians.get(name, float("inf")), name))
    reasons = {name: _why_unranked(summaries[name], metric) for name in names}
    ranked = [name for name in names if not reasons[name]]

    ranks = list(range(1, len(ranked) + 1))
    beaten_by: dict[str, list[str]] = {name: [] for name in ranked}
    for (first, faster), (last, slower) in combinations(enumerate(ranked), 2):
        in_one_run = paired(faster, slower) if callable(paired) else paired
        if compare(measured[faster], measured[slower], in_one_run).verdict is Verdict.FASTER:
            beaten_by[slower].append(faster)
        else:
            ranks[first : last + 1] = [ranks[first]] * (last + 1 - first)
    return [
        Standing(name, place, ranks.count(place) > 1, tuple(beaten_by[name]))
        for name, place in zip(ranked, ranks, strict=True)
    ] + [Standing(name, None, why_unranked=reasons[name]) for name in names if reasons[name]]


def _why_unranked(summary: Summary | None, metric: str) -> str:
    if summary and fails_too_often(summary):
        return f"{percent(summary.failure_rate)} of trials failed"
    if summary is None or metric not in summary.metrics:
        return "not measured"
    if summary.metrics[metric].units < MIN_UNITS:
        return f"fewer than {MIN_UNITS} {summary.case.kind.unit}s"
    return ""
