"""One backend's results run by run, each set against the last run that was like it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from dashboard.charts.history import Point
from dashboard.presentation.marks import Mark, all_marks
from measurements.models import Participant, Run, Series
from measurements.samples import Case
from measurements.selection.likeness import changed_conditions, differences
from measurements.selection.result import Result
from measurements.statistics.comparison import Comparison, Verdict
from measurements.statistics.metric import MetricSummary


@dataclass
class HistoryRow:
    result: Result
    figures: MetricSummary | None
    """None unless it has a median; `why_none` then says why."""
    why_none: str
    earlier: "HistoryRow | None" = None
    comparison: Comparison | None = None

    @property
    def marks(self) -> list[Mark]:
        """The backend's last check is of today, and says nothing of one run."""
        return [mark for mark in all_marks(self.result) if mark.text != "last check failed"]

    @property
    def is_change(self) -> bool:
        return self.comparison is not None and self.comparison.verdict in (Verdict.FASTER, Verdict.SLOWER)

    @property
    def also_changed(self) -> list[str]:
        """Names alone, since an option's value may not be a visitor's to see."""
        if self.earlier is None:
            return []
        ours, theirs = self.result, self.earlier.result
        return list(changed_conditions(ours.participant, theirs.participant, ours.case.scenario))


def history(newest_first: Sequence[Participant], case: Case, metric: str, shown: int) -> list[HistoryRow]:
    """Rows for the first `shown`. The rest serve only as earlier runs to compare with."""
    in_case = Series.for_reading().filter(participant__in=newest_first, **asdict(case))
    series_by_participant = {series.participant_id: series for series in in_case}

    rows: list[HistoryRow] = []
    waiting: list[HistoryRow] = []
    for place, participant in enumerate(newest_first):
        if place >= shown and not waiting:
            break
        if series := series_by_participant.get(participant.pk):
            series.participant = participant
        result = Result(participant.name, participant, case, series)
        rows.append(row := HistoryRow(result, result.metric(metric), result.why_none(metric)))
        if row.figures is None or result.run.status != Run.Status.FINISHED:
            continue
        for later in waiting:
            if _follows(later.result, result):
                later.earlier, later.comparison = row, later.result.over(result, metric)
        waiting = [later for later in waiting if later.earlier is None] + [row] * (place < shown)
    return rows[:shown]


def _follows(later: Result, earlier: Result) -> bool:
    """A run from elsewhere may be stored after a newer one."""
    return (
        later.run.measured_at >= earlier.run.measured_at
        and later.run.origin == earlier.run.origin
        and not differences(later.participant, earlier.participant, later.case.scenario)
    )


def points_of(rows: Sequence[HistoryRow]) -> list[Point]:
    """Finished runs only, oldest first."""
    points: dict[Result, Point] = {}
    for row in reversed(rows):
        run = row.result.run
        if row.figures and run.status == Run.Status.FINISHED:
            earlier = points.get(row.earlier.result) if row.earlier else None
            change = row.comparison.verdict.value if row.comparison and row.is_change else ""
            points[row.result] = Point(run.short_id, run.created_at, row.figures, earlier, change)
    return list(points.values())
