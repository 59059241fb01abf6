"""The chosen backends of the chosen runs, and only those of their summaries that a page asks for."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

from django.db.models import Q
from django.utils.html import format_html

from dashboard.charts.figure import Subject
from dashboard.charts.palette import look_of
from dashboard.presentation.marks import marks_of
from dashboard.templatetags.envtax import backend_name, marks
from measurements.changes import may_rank_together
from measurements.models import Participant, Run, Series
from measurements.samples import Case
from measurements.selection import measured_by_case, why_no_result
from measurements.statistics.comparison import Comparison, compare
from measurements.statistics.metric import MetricSummary
from measurements.statistics.ranking import Standing, rank
from measurements.summary import Summary

# A chart's label has no room for these. The table under it has them.
_MARKS_FOR_TABLES_ONLY = ("limited link", "own image")


@dataclass(frozen=True, eq=False)
class Entry:
    """One backend in one run."""

    participant: Participant
    group: int
    """Entries are ranked together only within a group: the runs whose conditions agree."""
    nth_run: int | None
    """None where the page shows one run."""

    @property
    def name(self) -> str:
        """As `envtax compare` takes it."""
        participant = self.participant
        return participant.name if self.nth_run is None else f"{participant.name}@{participant.run.short_id}"

    @cached_property
    def label(self) -> str:
        """The name with its colour and marks, as HTML. Every table of a page repeats it."""
        run = "" if self.nth_run is None else format_html("<small>@{}</small>", self.participant.run)
        return format_html("{}{} {}", backend_name(self.participant), run, marks(self.participant))

    @cached_property
    def subject(self) -> Subject:
        shown = [mark.text for mark in marks_of(self.participant) if mark.text not in _MARKS_FOR_TABLES_ONLY]
        return Subject(self.name, look_of(self.participant.name, self.nth_run or 0), ", ".join(shown))


@dataclass(frozen=True, eq=False)
class Result:
    """One entry in one case."""

    entry: Entry
    series: Series | None = None
    summary: Summary | None = None
    """None where there was no trial."""

    def metric(self, name: str) -> MetricSummary | None:
        """None where it has no successful sample."""
        found = self.summary.metrics.get(name) if self.summary else None
        return found if found and found.samples else None

    def took_turns_with(self, other: "Result") -> bool:
        """Whether their rounds can be paired: only within one case of one run."""
        if self.series is None or other.series is None or self.series.case != other.series.case:
            return False
        return self.entry.participant.run_id == other.entry.participant.run_id

    def over(self, other: "Result", metric: str) -> Comparison:
        return compare(self.metric(metric), other.metric(metric), self.took_turns_with(other))

    def why_none(self, metric: str | None = None) -> str:
        return why_no_result(self.entry.participant, self.series, metric)


Ranking = list[tuple[Standing, Result]]


class Results:
    def __init__(self, runs: Sequence[Run], names: Sequence[str]) -> None:
        self.runs, self.names = runs, names
        self.groups = _group_by_conditions(runs)
        participants = list(Participant.objects.filter(run__in=runs)) if runs else []
        self.all_names = list(dict.fromkeys(participant.name for participant in participants))
        self.entries = []
        for number, group in enumerate(self.groups):
            for run in group:
                for participant in participants:
                    if participant.run_id == run.pk and (not names or participant.name in names):
                        participant.run = run
                        self.entries.append(Entry(participant, number, runs.index(run) if runs[1:] else None))
        self._participants = {entry.participant.pk: entry.participant for entry in self.entries}
        measured = measured_by_case(self._participants.values()) if self.entries else {}
        self.cases = list(measured)
        self.measured_cases = [case for case in measured if measured[case]]
        self._loaded: dict[Case, list[Result]] = {}

    def load(self, cases: Iterable[Case]) -> None:
        """Fetch these cases' summaries in one query."""
        cases = [case for case in cases if case not in self._loaded]
        found = {}
        if held := [Q(**asdict(case)) for case in cases if case in self.cases]:
            ours = Series.for_reading().filter(participant__in=self._participants)
            for series in ours.filter(Q(*held, _connector=Q.OR)):
                series.participant = self._participants[series.participant_id]
                found[series.participant_id, series.case] = series
        for case in cases:
            self._loaded[case] = [
                _result(each, found.get((each.participant.pk, case))) for each in self.entries
            ]

    def of(self, case: Case) -> list[Result]:
        """One for each entry, in the entries' order."""
        self.load([case])
        return self._loaded[case]

    def one(self, entry: Entry, case: Case) -> Result:
        return self.of(case)[self.entries.index(entry)]

    def rankings(self, case: Case, metric: str) -> list[Ranking]:
        """One for each group."""
        return [
            ranking([result for result in self.of(case) if result.entry.group == group], metric)
            for group in range(len(self.groups))
        ]

    def differences(self) -> list[tuple[Run, Run, dict[str, tuple[str, str]]]]:
        """What keeps each later group apart from the first."""
        first = self.runs[0]
        return [(first, group[0], _differences(first, group[0])) for group in self.groups[1:]]

    def version(self, *more: object) -> str:
        """It changes whenever anything loaded so far does, so it can key a cache and spare redraws."""
        state = (
            [(run.pk, run.status, run.pruned_at, run.recorded_conditions) for run in self.runs],
            [
                (p.pk, p.backend_id, p.problem, p.recorded_facts, p.teardown_verified)
                for p in self._participants.values()
            ],
            [
                (result.series.pk, result.series.unsupported, result.summary and result.summary.samples)
                for results in self._loaded.values()
                for result in results
                if result.series
            ],
            self.cases,
            more,
        )
        return hashlib.sha256(repr(state).encode()).hexdigest()[:32]


def ranking(results: Sequence[Result], metric: str) -> Ranking:
    by_name = {result.entry.name: result for result in results}
    summaries = {name: result.summary for name, result in by_name.items()}
    standings = rank(summaries, metric, paired=lambda a, b: by_name[a].took_turns_with(by_name[b]))
    return [(standing, by_name[standing.name]) for standing in standings]


def _result(entry: Entry, series: Series | None) -> Result:
    summary = series.summary if series else None
    return Result(entry, series, summary if summary and summary.trials else None)


def _group_by_conditions(runs: Sequence[Run]) -> list[list[Run]]:
    groups: list[list[Run]] = []
    for run in runs:
        alike = next((group for group in groups if may_rank_together(group[0], run)), None)
        if alike:
            alike.append(run)
        else:
            groups.append([run])
    return groups


def _differences(a: Run, b: Run) -> dict[str, tuple[str, str]]:
    unknown_hosts = not a.conditions.host.name and not b.conditions.host.name
    return a.conditions.differences(b.conditions) | (
        {"host": ("none recorded",) * 2} if unknown_hosts else {}
    )
