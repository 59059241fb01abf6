"""The two results that `envtax compare` holds against each other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.db.models import Exists, OuterRef

from measurements.models import Run, Series
from measurements.samples import CASE_FIELDS
from measurements.selection.cases import OF_A_SEARCH, Selection
from measurements.selection.choosing import ResultSource, choose_results
from measurements.selection.result import Result
from measurements.selection.results import BackendResults, Results
from measurements.selection.runs import results_of_runs


@dataclass(frozen=True)
class Pair:
    a: Result
    b: Result
    runs_were_named: bool
    newer_results: Sequence[Result]
    """On the board, and passed over for a run that holds both backends."""

    @property
    def is_alike(self) -> bool:
        return self.a.group == self.b.group


def choose_pair(references: tuple[str, str], source: ResultSource, selection: Selection) -> Pair:
    """Each is NAME or NAME@RUN. Two plain names share the newest run that holds both, if there is one."""
    parts = [reference.partition("@") for reference in references]
    plain = [name for name, at, _ in parts if not at]
    default = _by_name(choose_results(source, plain)) if plain else {}
    chosen = default
    if len(default) == 2 and not source.runs and source.board is None:
        first, second = default.values()
        if run := _newest_shared_run(first, second, selection):
            chosen = _by_name(results_of_runs([run], plain))
    backends = [
        choose_results(ResultSource([prefix]), [name]).backends[0] if at else chosen[name]
        for name, at, prefix in parts
    ]
    case = Results(backends, list(dict.fromkeys(name for name, _, _ in parts))).usual_case(selection)

    # Results go by name, and both sides may have the same one.
    a, b = Results([replace(each, name=side) for each, side in zip(backends, "ab", strict=True)]).of(case)
    newer = []
    for result, (name, at, _) in zip((a, b), parts, strict=True):
        result.name = name if a.run == b.run else f"{name}@{result.run}"
        if not at:
            on_board = default[name].result(case)
            result.newer_failure = _if_newer(on_board.newer_failure, result)
            newer += [on_board] if _if_newer(on_board, result) and not on_board.why_none() else []
    return Pair(a, b, bool(source.runs) or len(plain) < 2, newer)


def _by_name(results: Results) -> dict[str, BackendResults]:
    return {each.name: each for each in results.backends}


def _newest_shared_run(a: BackendResults, b: BackendResults, selection: Selection) -> Run | None:
    section = a.participant.run.section
    if section is not b.participant.run.section:
        return None
    same_case = {name: OuterRef(name) for name in CASE_FIELDS}
    of_b = Series.objects.filter(
        participant__run=OuterRef("participant__run"), participant__name=b.name, **same_case
    )
    of_a = Series.objects.filter(
        Exists(of_b),
        ~OF_A_SEARCH,
        participant__name=a.name,
        participant__run__status=Run.Status.FINISHED,
        section=section,
        **selection.required,
    )
    newest = of_a.order_by("-measured_at", "-pk").values_list("participant__run", flat=True).first()
    return Run.objects.get(pk=newest) if newest else None


def _if_newer(other: Result | None, result: Result) -> Result | None:
    return other if other and other.run.measured_at > result.run.measured_at else None
