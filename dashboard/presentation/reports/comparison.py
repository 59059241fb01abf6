"""Two backends side by side, as text and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from dashboard.presentation.reports.images import image_lines
from dashboard.presentation.reports.text import marks, run_notes, table
from measurements import units
from measurements.changes import changed_conditions, may_rank_together
from measurements.image_report import image_report
from measurements.models import Participant
from measurements.samples import Case
from measurements.selection import series_of, why_no_result
from measurements.statistics.comparison import compare
from measurements.statistics.metric import MetricSummary
from measurements.statistics.ranking import Standing, fails_too_often, rank
from measurements.summary import Summary

TOO_FEW = "too few samples"


@dataclass(frozen=True)
class Side:
    label: str
    participant: Participant
    summary: Summary | None
    figures: MetricSummary | None
    why_no_result: str

    @classmethod
    def of(cls, label: str, participant: Participant, case: Case, metric: str) -> "Side":
        series = series_of(participant, case)
        summary = series.summary if series else None
        figures = summary.metrics.get(metric) if summary else None
        return cls(label, participant, summary, figures, why_no_result(participant, series, metric))


class ComparisonReport:
    def __init__(self, a: Participant, b: Participant, case: Case, metric: str) -> None:
        self.case, self.metric = case, metric
        self.one_run = a.run == b.run
        self.a, self.b = (
            Side.of(each.name if self.one_run else f"{each.name}@{each.run}", each, case, metric)
            for each in (a, b)
        )
        self.result = compare(self.a.figures, self.b.figures, paired=self.one_run)
        self.changes = changed_conditions(a, b)
        self.images = image_report(a.run, case, metric, [a.name, b.name]) if self.one_run else []
        self.standings: dict[str, Standing] = {}
        if may_rank_together(a.run, b.run):
            summaries = {side.label: side.summary for side in (self.a, self.b)}
            self.standings = {each.name: each for each in rank(summaries, metric, paired=self.one_run)}

    def as_json(self) -> dict[str, Any]:
        return {
            **asdict(self.result),
            "metric": self.metric,
            **asdict(self.case),
            "a": self._side_as_json(self.a),
            "b": self._side_as_json(self.b),
            "changed_conditions": {name: {"a": a, "b": b} for name, (a, b) in self.changes.items()},
            "images": [
                {**to_jsonable_python(row), "reward_differs": row.reward_differs} for row in self.images
            ],
            "notes": list(dict.fromkeys(self._notes())),
        }

    def lines(self) -> list[str]:
        where = f", run {self.a.participant.run}" if self.one_run else ""
        header = ["rank", "backend", "median", "95% interval", "p95", "p99", "failed", "marks"]
        changes = table(
            ["", self.a.label, self.b.label], [(name, *pair) for name, pair in self.changes.items()]
        )
        return [
            f"{self.metric} under {self.case}{where}",
            self._verdict(),
            "",
            *table(header, [self._cells(self.a), self._cells(self.b)]),
            *dict.fromkeys(self._notes()),
            *(["", "Conditions that changed:", *changes] if self.changes else []),
            *image_lines(self.images, self.case, self.metric),
        ]

    def _verdict(self) -> str:
        result = self.result
        sentence = f"{result.verdict}: "
        if result.ratio is not None:
            sentence += f"{self.a.label} takes {units.ratio(result.ratio)} the time of {self.b.label}"
        if result.low is None:
            sentence += f"{'' if result.ratio is None else '; no interval: '}{result.why_no_interval}."
        else:
            pairing = "paired by round" if result.paired else "unpaired"
            sentence += f" (95% interval {units.interval(result.low, result.high, units.ratio)}, {pairing})."
        if result.trials_needed:
            effect = "give an interval" if result.low is None else "decide it"
            sentence += f" About {result.trials_needed:,} trials of each would {effect}."
        return sentence

    def _cells(self, side: Side) -> list[str]:
        standing, figures = self.standings.get(side.label), side.figures
        place = f"{standing.rank}{'=' * standing.shared}" if standing and standing.rank else "-"
        timings = [units.MISSING] * 4
        if figures and figures.samples:
            timings = [
                units.duration(figures.median_ms),
                units.interval(figures.median_low_ms, figures.median_high_ms),
                *(TOO_FEW if ms is None else units.duration(ms) for ms in (figures.p95_ms, figures.p99_ms)),
            ]
        failed = f"{side.summary.failed} of {side.summary.trials}" if side.summary else units.MISSING
        return [place, side.label, *timings, failed, ", ".join(marks(side.participant))]

    def _side_as_json(self, side: Side) -> dict[str, Any]:
        standing = self.standings.get(side.label)
        figures = ("median_ms", "median_low_ms", "median_high_ms", "p95_ms", "p99_ms")
        return {
            "backend": side.participant.name,
            "run": str(side.participant.run.id),
            "rank": standing.rank if standing else None,
            "trials": side.summary.trials if side.summary else 0,
            "failed": side.summary.failed if side.summary else 0,
            **{name: getattr(side.figures, name) if side.figures else None for name in figures},
            "marks": marks(side.participant),
            "why_no_result": side.why_no_result,
        }

    def _notes(self) -> Iterator[str]:
        for side in (self.a, self.b):
            if side.why_no_result:
                yield f"{side.label}: {side.why_no_result}"
            elif side.summary and fails_too_often(side.summary):
                rate = units.percent(side.summary.failure_rate)
                yield f"{side.label} is not ranked: {rate} of its trials failed, and have no timing."
            if side.summary and side.summary.client_limited:
                late = units.duration(side.summary.late_p95_ms)
                yield f"{side.label} was limited by our own client: trials began {late} late at p95."
            yield from run_notes(side.participant.run)
        if self.a.participant == self.b.participant:
            yield "Both sides are the same samples. Name another run as NAME@RUN."
        if not self.standings:
            yield "Not ranked: the two runs are not known to agree in host, suite, image and link."
