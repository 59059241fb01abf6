"""The backends that answer a question, case by case. A summary is read only when it is asked for."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from measurements.models import Participant, Run, Series
from measurements.samples import Case
from measurements.selection.cases import Selection, fitting_cases, in_page_order, usual_case
from measurements.selection.likeness import Differences, differences, group_alike
from measurements.selection.result import Ranking, Result, ranking, series_of


@dataclass(eq=False)
class BackendResults:
    """All that is shown under one name."""

    name: str
    participant: Participant
    """Its newest. It stands for the backend in a case that it has no series of."""
    series: dict[Case, Series] = field(default_factory=dict)
    newer_failures: dict[Case, Result] = field(default_factory=dict)
    nth_run: int | None = None
    search: Participant | None = None
    """Its latest capacity search that came to an answer."""

    def has_trials(self, case: Case) -> bool:
        return case in self.series and self.series[case].outcome != Series.Outcome.NO_TRIALS

    def result(self, case: Case) -> Result:
        series = self.series.get(case)
        participant = series.participant if series else self.participant
        return Result(self.name, participant, case, series, self.nth_run, self.newer_failures.get(case))

    @cached_property
    def participants(self) -> list[Participant]:
        sources: list[Series | Result] = [*self.series.values(), *self.newer_failures.values()]
        return list(dict.fromkeys([self.participant, *(each.participant for each in sources)]))


class Results:
    def __init__(
        self, everyone: Sequence[BackendResults], names: Sequence[str] = (), runs: Sequence[Run] | None = None
    ) -> None:
        """`names` narrows `everyone`. `runs` are those that were chosen, or None for the board."""
        self.everyone, self.names, self.is_board = everyone, names, runs is None
        self.all_names = list(dict.fromkeys(each.participant.name for each in everyone))
        self.backends = [each for name in names for each in everyone if each.participant.name == name]
        self.backends = self.backends if names else list(everyone)
        self.runs = runs_of(self.backends) if runs is None else runs
        self.cases = in_page_order(case for each in self.backends for case in each.series)
        self.measured_cases = [case for case in self.cases if self.count_measured(case)]
        self._loaded: dict[Case, dict[str, Result]] = {}
        self._leaders: dict[Case, list[Participant]] = {}
        self._twins: dict[tuple[Result, Case], Result] = {}

    @cached_property
    def unnarrowed(self) -> "Results":
        return Results(self.everyone, (), None if self.is_board else self.runs) if self.names else self

    def count_measured(self, case: Case) -> int:
        return sum(each.has_trials(case) for each in self.backends)

    def shared(self, cases: list[Case]) -> list[Case]:
        """Those in which every named backend has trials, or all of them if there are none such."""
        found = [case for case in cases if self.names and self.count_measured(case) == len(self.backends)]
        return found or cases

    def usual_case(self, selection: Selection) -> Case:
        """Of those that fit, the one that most backends have, and then the one that was measured last."""
        if not selection and self.cases:
            selection = Selection((self.measured_cases or self.cases)[0].scenario)
        cases = fitting_cases(self.cases, selection)
        standing = {case: (self.count_measured(case), self._last_measured(case)) for case in cases}
        return usual_case([case for case in cases if standing[case] == max(standing.values())])

    def load(self, cases: Iterable[Case]) -> None:
        """Fetch these cases' summaries in one query."""
        found = {
            case: [each.result(case) for each in self.backends] for case in cases if case not in self._loaded
        }
        Series.read_summaries(result.series for each in found.values() for result in each if result.series)
        for case, results in found.items():
            self._leaders[case] = self._group(results, case)
            self._loaded[case] = {result.name: result for result in results}

    def of(self, case: Case) -> list[Result]:
        """One for each backend, in their order."""
        self.load([case])
        return list(self._loaded[case].values())

    def beside(self, result: Result, case: Case) -> Result:
        """The same backend in another case, under the same conditions."""
        if (result, case) not in self._twins:
            self.load([case])
            self._twins[result, case] = result if case == result.case else self._twin(result, case)
        return self._twins[result, case]

    def rankings(self, case: Case, metric: str) -> list[Ranking]:
        """One for each group."""
        results = self.of(case)
        groups = sorted({result.group for result in results})
        return [ranking([result for result in results if result.group == group], metric) for group in groups]

    def differences(self, case: Case) -> list[tuple[Run, Run, Differences]]:
        """What keeps each later group apart from the first."""
        self.load([case])
        leaders = self._leaders[case]
        return [
            (leaders[0].run, each.run, differences(leaders[0], each, case.scenario)) for each in leaders[1:]
        ]

    def version(self, *more: object) -> str:
        """It changes whenever anything loaded so far does, so it can key a cache and spare redraws."""
        participants = [participant for each in self.everyone for participant in each.participants]
        loaded = (*self._loaded.values(), *self.unnarrowed._loaded.values())
        state = (
            [(run.pk, run.status, run.pruned_at, run.recorded_conditions) for run in runs_of(self.everyone)],
            [(p.pk, p.problem, p.recorded_facts, p.teardown_verified, p.failed_check) for p in participants],
            [each.search and each.search.run_id for each in self.everyone],
            [(p.sandbox_price, p.backend and (p.backend.pk, p.isolation)) for p in participants],
            [_state(result) for each in loaded for result in each.values()],
            (self.cases, self.names, self.is_board, self.runs, more),
        )
        return hashlib.sha256(repr(state).encode()).hexdigest()[:32]

    def _last_measured(self, case: Case) -> datetime:
        return max(each.result(case).run.measured_at for each in self.backends if case in each.series)

    def _group(self, results: list[Result], case: Case) -> list[Participant]:
        """Gives each result its group, and returns the participant that stands for each."""
        measured = [result for result in results if result.summary]
        places = {run.pk: place for place, run in enumerate(self.runs)}
        in_order = sorted((each.participant for each in measured), key=lambda each: places[each.run_id])
        groups = group_alike(in_order, case.scenario)
        if self.is_board:
            groups.sort(key=lambda group: -len(group))
        else:
            groups.sort(key=lambda group: min(places[each.run_id] for each in group))
        numbers = {each.run_id: number for number, group in enumerate(groups) for each in group}
        peers: dict[int, list[Result]] = {}
        for result in results:
            result.group = numbers.get(result.participant.run_id, 0)
            result.peers = peers.setdefault(result.group, [])
            peers[result.group] += [result] if result.summary else []
        return [group[0] for group in groups]

    def _twin(self, result: Result, case: Case) -> Result:
        twin = self._loaded[case][result.name]
        scenario = case.scenario if case.scenario == result.case.scenario else None
        if not (
            result.summary and twin.summary and differences(result.participant, twin.participant, scenario)
        ):
            return twin
        series = series_of(result.participant, case)
        return replace(twin, participant=result.participant, series=series, is_withheld=not series, peers=())


def has_capacity(participant: Participant) -> bool:
    run = participant.run
    search = run.conditions.capacity_search if run.recorded_conditions.get("capacity_search") else None
    return bool(search and search.has_ended)


def runs_of(backends: Iterable[BackendResults]) -> list[Run]:
    """Newest first."""
    runs = {participant.run for each in backends for participant in each.participants}
    return sorted(runs, key=lambda run: (run.measured_at, run.pk), reverse=True)


def _state(result: Result) -> object:
    series, failure = result.series, result.newer_failure
    stored = series and (series.pk, series.unsupported, series.summary_version)
    return stored, result.summary and result.summary.samples, failure and failure.run
