"""One backend's results run by run, each set against the last run that was like it."""

from collections.abc import Sequence
from dataclasses import dataclass

from dashboard.charts.history import Point
from measurements.changes import changed_conditions, may_rank_together
from measurements.conditions import Conditions
from measurements.models import Participant, Run, Series
from measurements.samples import Case
from measurements.selection import why_no_result
from measurements.statistics.comparison import Comparison, Verdict, compare
from measurements.statistics.metric import MetricSummary

_NONE_RECORDED = Conditions()


@dataclass
class Entry:
    participant: Participant
    series: Series | None
    result: MetricSummary | None
    """None unless it has a median; `why_none` then says why."""
    why_none: str
    earlier: "Entry | None" = None
    comparison: Comparison | None = None

    @property
    def is_change(self) -> bool:
        return self.comparison is not None and self.comparison.verdict in (Verdict.FASTER, Verdict.SLOWER)

    @property
    def also_changed(self) -> list[str]:
        """Names alone, since an option's value may not be a visitor's to see."""
        return list(changed_conditions(self.participant, self.earlier.participant)) if self.earlier else []


def history(newest_first: Sequence[Participant], case: Case, metric: str, shown: int) -> list[Entry]:
    """Entries for the first `shown`. The rest serve only as earlier runs to compare with."""
    in_case = Series.for_reading().filter(
        participant__in=newest_first,
        scenario=case.scenario,
        cache=case.cache,
        concurrency=case.concurrency,
        variant=case.variant,
    )
    series_by_participant = {series.participant_id: series for series in in_case}

    entries: list[Entry] = []
    waiting: dict[object, Entry] = {}
    for place, participant in enumerate(newest_first):
        if place >= shown and not waiting:
            break
        entries.append(entry := _entry(participant, series_by_participant.get(participant.pk), metric))
        run = participant.run
        if entry.result is None or run.status != run.Status.FINISHED:
            continue
        kind = (run.origin, *run.conditions.differences(_NONE_RECORDED).items())
        later = waiting.pop(kind, None)
        if later and _follows(later.participant.run, run):
            later.earlier, later.comparison = entry, compare(later.result, entry.result, paired=False)
        if place < shown:
            waiting[kind] = entry
    return entries[:shown]


def _follows(later: Run, earlier: Run) -> bool:
    """A run from elsewhere may be stored after a newer one."""
    return later.created_at >= earlier.created_at and may_rank_together(later, earlier)


def _entry(participant: Participant, series: Series | None, metric: str) -> Entry:
    if series:
        series.participant = participant
    why_none = why_no_result(participant, series, metric)
    summary = series.summary if series and not why_none else None
    return Entry(participant, series, summary.metrics[metric] if summary else None, why_none)


def points_of(entries: Sequence[Entry]) -> list[Point]:
    """Finished runs only, oldest first."""
    points: dict[int, Point] = {}
    for entry in reversed(entries):
        run = entry.participant.run
        if entry.result and run.status == run.Status.FINISHED:
            earlier = points.get(entry.earlier.participant.pk) if entry.earlier else None
            change = entry.comparison.verdict.value if entry.comparison and entry.is_change else ""
            points[entry.participant.pk] = Point(run.short_id, run.created_at, entry.result, earlier, change)
    return list(points.values())
