"""A job's simulated timeline, before and after a change, with its titles and its table."""

from dashboard.charts.phases import SIDES
from dashboard.charts.schedule import Drawing, ScheduleChart
from dashboard.presentation.table import Table
from measurements import units
from measurements.jobs.schedule.timeline import Timeline


class TimelineExhibit:
    """templates/jobs/plan/timeline.html shows it."""

    def __init__(self, timelines: list[Timeline], step: str) -> None:
        """`step` is blank where the log names none."""
        self.chart, self._timelines, self._step = ScheduleChart(timelines), timelines, step
        self._sides = SIDES if timelines[1:] else ("now",)

    def drawings(self) -> list[tuple[str, Drawing]]:
        return list(zip(map(self._title, self._sides, self._timelines), self.chart.drawings, strict=True))

    def note(self) -> str:
        first = self._timelines[0]
        thinned = f", for {len(first.edges)} of the {first.rollouts:,}" * (len(first.edges) < first.rollouts)
        return f"A bar is one simulated rollout{thinned}. Its turns are added up by phase."

    def table(self) -> Table:
        each_one = self._timelines
        rows = [
            (key.part, *(units.period(each.mean_seconds[key.part]) for each in each_one))
            for key in self.chart.keys
        ]
        rows.append(("rollouts", *(f"{each.rollouts:,}" for each in each_one)))
        if self.chart.has_dropped:
            rows.append(("dropped", *(f"{each.dropped:,}" for each in each_one)))
        return Table.of_text("The mean time of these rollouts", ("part", *self._sides), rows)

    def _title(self, side: str, timeline: Timeline) -> str:
        if not timeline.is_one_step:
            return f"{side.capitalize()}: a stretch of {timeline.rollouts:,} rollouts"
        step = f"step {self._step}" if self._step else "a typical step"
        return f"{side.capitalize()}: {step} takes {units.period(timeline.seconds)}"
