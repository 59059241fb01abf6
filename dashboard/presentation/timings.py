"""One case's timings: medians and ranks, whole distributions, pairs, and the case against its twin."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from django.utils.text import capfirst

from dashboard.charts.dots import Dot, Dots, dot_chart
from dashboard.charts.figure import Subject, duration_axis
from dashboard.charts.lines import distribution_chart
from dashboard.presentation.exhibit import (
    Cell,
    Exhibit,
    Panel,
    Row,
    Table,
    absence,
    median_cell,
    ratio_cell,
)
from dashboard.presentation.results import Entry, Ranking, Result, Results
from measurements import units
from measurements.samples import METRICS, PART_OF, Case
from measurements.selection import warm_and_cold
from measurements.statistics.ranking import Standing, fails_too_often

# What a scenario is there to measure comes first, and decides its ranks.
LEADING_METRICS = {
    "state": ("resume", "pause", "snapshot", "fork"),
    "episode": ("step", "startup", "verify"),
    "update": ("publish",),
    "quota": ("exec",),
}
TWIN_VARIANTS = {"quota": ("elastic", "fixed"), "boot": ("restore", "full")}
MOST_PAIRED = 10  # pairs grow with the square, and a wider table cannot be read


def twins_of(case: Case) -> dict[str, Case]:
    """The case and the one that it is meant to be held against, the cheaper first."""
    if variants := TWIN_VARIANTS.get(case.scenario):
        return {variant: replace(case, variant=variant) for variant in variants}
    return dict(zip(("warm", "cold"), warm_and_cold(case), strict=True))


class Timings:
    def __init__(self, results: Results, case: Case, metric: str = "") -> None:
        self.results, self.case = results, case
        twins = twins_of(case)
        both = case in twins.values() and all(twin in results.measured_cases for twin in twins.values())
        self.twins = twins if both else {}
        self.shown = self.twins or {"median": case}
        results.load(self.shown.values())
        self.metrics = self._metrics()
        measured = [name for name in self.metrics if any(each.metric(name) for each in results.of(case))]
        self.metric = metric or [*measured, *LEADING_METRICS.get(case.scenario, ()), "startup"][0]

    @cached_property
    def rankings(self) -> list[Ranking]:
        return self.results.rankings(self.case, self.metric)

    @cached_property
    def ordered(self) -> list[Result]:
        return [result for ranking in self.rankings for _, result in ranking]

    def medians(self) -> Exhibit:
        rows = [self._row(standing, result) for ranking in self.rankings for standing, result in ranking]
        caption = f"{capfirst(str(self.case))}: medians with their 95% intervals, ranked by {self.metric}"
        table = Table(caption, [*(self.metrics or [self.metric]), "failed trials"], rows, ranked=True)
        entries = [
            each.entry
            for each in self.ordered
            if any(self.results.one(each.entry, case).summary for case in self.shown.values())
        ]
        panels = []
        for metric in self.metrics if entries else ():
            sets: dict[str, Dots] = {
                name: [_median_dot(self.results.one(entry, case), metric) for entry in entries]
                for name, case in self.shown.items()
            }
            if any(isinstance(dot, Dot) for dots in sets.values() for dot in dots):
                subjects = [self._subject(entry) for entry in entries]
                panels.append(Panel(metric, dot_chart(subjects, sets, duration_axis, units.duration)))
        return Exhibit(panels, table)

    def against_twin(self) -> Table | None:
        if not self.twins:
            return None
        (cheap_name, cheap_case), (dear_name, dear_case) = self.twins.items()
        # A cold cache tells in startup, whatever the ranks go by.
        metric = "startup" if dear_name == "cold" and "startup" in self.metrics else self.metric
        others = [name for name in self.metrics if name != metric]
        other_name = cheap_name if self.case == dear_case else dear_name
        rows = []
        for entry in (result.entry for result in self.ordered):
            cheap, dear = self.results.one(entry, cheap_case), self.results.one(entry, dear_case)
            other = self.results.one(entry, self.twins[other_name])
            if other.summary:
                ratio = ratio_cell(dear.over(cheap, metric), dear, metric)
                cells = [median_cell(cheap, metric), median_cell(dear, metric), ratio]
                cells += [*(median_cell(other, name) for name in others), failures_cell(other)]
                rows.append(Row(entry, cells, flags=flags_of(other)))
            elif cheap.summary or dear.summary:
                rows.append(Row(entry, why_empty=f"{other_name}: {other.why_none()}"))
        headings = [f"{cheap_name} {metric}", f"{dear_name} {metric}", f"{dear_name} over {cheap_name}"]
        headings += [f"{other_name} {name}" for name in (*others, "failed")]
        return Table(f"Medians with their 95% intervals, {cheap_name} and {dear_name}", headings, rows)

    def distributions(self) -> Exhibit | None:
        timed = [result for result in self.ordered if any(map(result.metric, self.metrics))]
        if not timed:
            return None
        metrics = [metric for metric in self.metrics if any(result.metric(metric) for result in timed)]
        panels = []
        for metric in metrics:
            lines = [(result.entry.subject, found) for result in timed if (found := result.metric(metric))]
            panels.append(Panel(metric, distribution_chart(lines)))
        return Exhibit(panels, _tails(timed, metrics), [result.entry for result in timed])

    def pairs(self) -> list[Table]:
        """One table for each group, since unlike conditions give no fair ratio."""
        tables = []
        for ranking in self.rankings:
            timed = [result for _, result in ranking if result.metric(self.metric)]
            caption = f"The row’s median {self.metric} over the column’s, with its 95% interval"
            if len(timed) > MOST_PAIRED:
                caption += (
                    f". These are the first {MOST_PAIRED} of {len(timed)}; choose backends to see others"
                )
            timed = timed[:MOST_PAIRED]
            if len(timed) > 1:
                rows = [
                    Row(a.entry, [self._pair(a, b) for b in timed], flags=_failure_flags(a)) for a in timed
                ]
                tables.append(Table(caption, [result.entry.name for result in timed], rows))
        return tables

    def gaps(self) -> list[tuple[Result, str, str]]:
        """Who lacks some of the case's metrics, which, and why."""
        gaps: dict[tuple[Result, str], list[str]] = {}
        for result in self.ordered:
            for metric in self.metrics:
                if result.series and (reason := result.series.unsupported_metrics.get(metric)):
                    gaps.setdefault((result, reason), []).append(metric)
        return [(result, ", ".join(metrics), reason) for (result, reason), metrics in gaps.items()]

    def _metrics(self) -> list[str]:
        known: set[str] = set()
        for result in self.results.of(self.case):
            known.update(result.summary.metrics if result.summary else ())
            known.update(result.series.unsupported_metrics if result.series else ())
        order = dict.fromkeys((*LEADING_METRICS.get(self.case.scenario, ()), *METRICS))
        return [metric for metric in order if metric in known and PART_OF.get(metric) not in known]

    def _row(self, standing: Standing, result: Result) -> Row:
        if result.summary is None:
            return Row(result.entry, why_empty=result.why_none())
        if not any(map(result.metric, self.metrics)):
            return Row(result.entry, why_empty=result.why_none(self.metric), flags=_failure_flags(result))
        cells = [*(median_cell(result, metric) for metric in self.metrics), failures_cell(result)]
        flags = flags_of(result)
        if standing.rank is None and result.metric(self.metric):
            flags.append(f"not ranked: {standing.why_unranked}")
        rank = f"{'=' if standing.shared else ''}{standing.rank or ''}"
        return Row(result.entry, cells, rank=rank, flags=flags)

    def _subject(self, entry: Entry) -> Subject:
        """A dot says nothing of failures or of a late client, so its label must."""
        flags = []
        for name, case in self.shown.items():
            result = self.results.one(entry, case)
            if found := _failure_flags(result) + flags_of(result):
                flags.append(f"{name if self.twins else ''} {', '.join(found)}".strip())
        return entry.subject.flagged(flags)

    def _pair(self, a: Result, b: Result) -> Cell:
        if a is b:
            return Cell()
        return ratio_cell(a.over(b, self.metric), a, self.metric)


def failures_cell(result: Result) -> Cell:
    summary = result.summary
    if summary is None:
        return Cell()
    rate = units.percent(summary.failure_rate) if summary.failed else ""
    return Cell(f"{summary.failed:,} of {summary.trials:,}", rate, result.series, tone="bad" if rate else "")


def flags_of(result: Result) -> list[str]:
    """What sets one result apart from others of its case."""
    if result.summary is None:
        return []
    first_use = result.summary.case.cache == "cold" and result.entry.participant.facts.first_use
    return ["client-limited"] * result.summary.client_limited + ["first use"] * first_use


def _failure_flags(result: Result) -> list[str]:
    summary = result.summary
    return [f"{units.percent(summary.failure_rate)} failed"] if summary and fails_too_often(summary) else []


def _median_dot(result: Result, metric: str) -> Dot | str:
    found = result.metric(metric)
    if found is None or found.median_ms is None:
        return absence(result, metric)
    return Dot(found.median_ms, found.median_low_ms, found.median_high_ms)


def _tails(timed: Sequence[Result], metrics: Sequence[str]) -> Table:
    """Only the columns in which someone has a figure."""
    columns = {
        f"{metric} {tail}": [_tail_cell(result, metric, tail) for result in timed]
        for metric in metrics
        for tail in ("p95", "p99")
    }
    columns = {heading: cells for heading, cells in columns.items() if any(cell.series for cell in cells)}
    rows = [
        Row(result.entry, [cells[row] for cells in columns.values()], why_empty="too few samples")
        for row, result in enumerate(timed)
    ]
    caption = "Percentiles of all successful samples. Under 20 are too few for p95, and under 100 for p99"
    return Table(caption, list(columns) or ["p95 and p99"], rows)


def _tail_cell(result: Result, metric: str, tail: str) -> Cell:
    found = result.metric(metric)
    if found is None:
        return Cell(absence(result, metric), tone="muted")
    if (ms := getattr(found, f"{tail}_ms")) is None:
        return Cell("too few samples", tone="muted")
    return Cell(units.duration(ms), "", result.series, metric)
