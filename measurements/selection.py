"""From what a user names (backends, a run, a scenario) to the series that answer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from django.db import connection
from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from measurements.errors import InputError
from measurements.models import Participant, Run, Series
from measurements.samples import CACHES, SCENARIOS, Case
from measurements.tax import Profile, Tax, environment_tax, tax_curve

_PARTICIPANTS = Participant._meta.db_table
# It hops through the index from one name to the next, where GROUP BY would read every run's participants.
_SPANS = f"""
    WITH RECURSIVE known (name) AS (
        SELECT min(name) FROM {_PARTICIPANTS}
        UNION ALL
        SELECT (SELECT min(name) FROM {_PARTICIPANTS} WHERE name > known.name)
        FROM known WHERE name IS NOT NULL
    )
    SELECT name,
           (SELECT min(id) FROM {_PARTICIPANTS} WHERE name = known.name),
           (SELECT max(id) FROM {_PARTICIPANTS} WHERE name = known.name)
    FROM known WHERE name IS NOT NULL
"""


@dataclass(frozen=True)
class Selection:
    """What a user said about a case. None is "whichever there is"."""

    scenario: str | None = None
    cache: str | None = None
    concurrency: int | None = None
    variant: str | None = None

    def __post_init__(self) -> None:
        if self.scenario not in (None, *SCENARIOS):
            raise InputError(f"no scenario is named {self.scenario!r}; choose from {', '.join(SCENARIOS)}")
        if self.cache not in (None, *CACHES):
            raise InputError(f"the cache is warm or cold, not {self.cache!r}")
        if self.concurrency is not None and self.concurrency < 1:
            raise InputError(f"the concurrency is at least 1, not {self.concurrency}")

    @property
    def implied_scenario(self) -> str:
        """`warm`, unless the rest of the selection rules it out."""
        if self.scenario is None and (self.concurrency or 1) > 1:
            return "burst"
        if self.scenario in (None, "warm") and self.cache == "cold":
            return "cold"
        return self.scenario or "warm"


def participant_spans() -> dict[str, range]:
    """For every name that has results, the IDs from its first participant to its newest."""
    with connection.cursor() as cursor:
        cursor.execute(_SPANS)
        return {name: range(first, last + 1) for name, first, last in cursor.fetchall()}


def runs_holding(names: Sequence[str]) -> QuerySet[Run]:
    """Those that hold all of these distinct backends. They are tried one by one, so ask for few."""
    if not names:
        return Run.objects.all()
    # Naming the shortest-lived lets the database try its runs alone, where they are few.
    spans = participant_spans()
    runs = Run.objects.filter(participants__name=min(names, key=lambda name: len(spans.get(name, ()))))
    named = Participant.objects.filter(run=OuterRef("pk"), name__in=names).values("run")
    return runs.filter(Exists(named.annotate(held=Count("pk")).filter(held=len(names))))


def newest_run(names: Iterable[str] = (), scenario: str | None = None) -> Run:
    """The newest finished run that holds all of these backends, and `scenario` if one is given."""
    names = list(dict.fromkeys(names))
    runs = runs_holding(names).filter(status=Run.Status.FINISHED)
    if scenario:
        series = Series.objects.filter(participant__run=OuterRef("pk"), scenario=scenario)
        runs = runs.filter(Exists(series))
    if run := runs.order_by("-created_at").first():
        return run
    for name in names:
        if not Participant.objects.filter(name=name).exists():
            raise InputError(f"no run holds a backend named {name!r}")
    wanted = [*map(repr, names), *([f"the {scenario} scenario"] if scenario else [])]
    if not wanted:
        raise InputError("no run has finished yet; make one with `envtax measure`")
    raise InputError(f"no finished run holds {' and '.join(wanted)}")


def choose_run(prefix: str | None, names: Iterable[str], selection: Selection) -> Run:
    """The run that the user named, or else the newest that can answer."""
    if prefix is not None:
        return Run.objects.by_prefix(prefix)
    names = list(names)
    try:
        return newest_run(names, selection.implied_scenario)
    except InputError:
        if selection != Selection():
            raise
    # Nobody asked for `warm`, and this run can say what there is instead.
    return newest_run(names)


def participants_of(run: Run, names: Sequence[str] = ()) -> list[Participant]:
    """Those named, in that order, or else all."""
    held = {participant.name: participant for participant in run.participants.all()}
    for name in names:
        if name not in held:
            raise InputError(f"run {run} has no backend named {name!r}; it has {', '.join(held) or 'none'}")
    return [held[name] for name in dict.fromkeys(names or held)]


def cases_of(participants: Iterable[Participant]) -> list[Case]:
    """Every case that any of them has, in the order that pages show. It loads no summary."""
    return list(measured_by_case(participants))


def measured_by_case(participants: Iterable[Participant]) -> dict[Case, bool]:
    """For each of `cases_of`, whether any of them has trials in it, rather than a reason to have none."""
    rows = (
        Series.objects.filter(participant__in=list(participants))
        .values_list("scenario", "cache", "concurrency", "variant")
        .annotate(measured=Count("stored_summary", filter=Q(unsupported="")))
        .order_by()
    )
    found = {Case(*row[:-1]): row[-1] > 0 for row in rows}
    return {case: found[case] for case in sorted(found, key=_page_order)}


def choose_case(cases: Sequence[Case], selection: Selection) -> Case:
    """The one case that fits. A warm cache is preferred; any other choice is the user's to make."""
    fitting = [
        case
        for case in cases
        if case.scenario == selection.implied_scenario
        and selection.cache in (None, case.cache)
        and selection.concurrency in (None, case.concurrency)
        and selection.variant in (None, case.variant)
    ]
    fitting = [case for case in fitting if case.cache == "warm"] or fitting
    if not fitting:
        asked = Case(
            selection.implied_scenario,
            selection.cache or "warm",
            selection.concurrency or 1,
            selection.variant or "",
        )
        raise InputError(f"no result for {asked}; there is {'; '.join(map(str, cases)) or 'none at all'}")
    for field in ("concurrency", "variant"):
        if len(choices := dict.fromkeys(getattr(case, field) for case in fitting)) > 1:
            raise InputError(f"{fitting[0].scenario} needs a {field}: one of {', '.join(map(repr, choices))}")
    return fitting[0]


def series_of(participant: Participant, case: Case) -> Series | None:
    return participant.series.filter(
        scenario=case.scenario, cache=case.cache, concurrency=case.concurrency, variant=case.variant
    ).first()


def why_no_result(participant: Participant, series: Series | None, metric: str | None = None) -> str:
    """Blank if the series has a successful trial, or with `metric` a successful sample of that."""
    if series and series.unsupported:
        return f"not supported: {series.unsupported}"
    if series and metric in series.unsupported_metrics:
        return f"not supported: {series.unsupported_metrics[metric]}"
    summary = series.summary if series else None
    if summary is None or not summary.trials:
        return f"could not run: {participant.problem}" if participant.problem else "not measured"
    if metric in summary.metrics and summary.metrics[metric].samples:
        return ""
    if summary.failed == summary.trials:
        return f"every trial failed: {summary.failures[0].cause or 'no cause recorded'}"
    if metric in summary.metrics:
        return f"every {metric} failed"
    return "" if metric is None else f"no sample of {metric}"


@dataclass(frozen=True)
class TaxSeries:
    """The warm and the cold series from which one backend's tax is computed."""

    warm: Series | None
    cold: Series | None

    def tax(self, profile: Profile, *, interval: bool = True) -> Tax | None:
        warm, cold = (series.summary if series else None for series in (self.warm, self.cold))
        return environment_tax(warm, cold, profile, interval=interval)

    def curve(self, profile: Profile, rollouts: Iterable[int]) -> list[float] | None:
        warm, cold = (series.summary if series else None for series in (self.warm, self.cold))
        return tax_curve(warm, cold, profile, rollouts)


def warm_and_cold(case: Case) -> tuple[Case, Case]:
    """A case and its twin with the other cache."""
    if case.scenario in ("warm", "cold"):
        return replace(case, scenario="warm", cache="warm"), replace(case, scenario="cold", cache="cold")
    return replace(case, cache="warm"), replace(case, cache="cold")


def tax_series(participant: Participant, case: Case | None = None) -> TaxSeries:
    """Those of `case` and its twin. Pages give no case, and get `episode`, or else the first measured."""
    if case is None:
        measured = participant.series.filter(unsupported="", stored_summary__isnull=False)
        cases = [Case(*row) for row in measured.values_list("scenario", "cache", "concurrency", "variant")]
        case = min(
            cases, key=lambda each: (each.scenario != "episode", _page_order(each)), default=Case("warm")
        )
    warm, cold = warm_and_cold(case)
    return TaxSeries(series_of(participant, warm), series_of(participant, cold))


def _page_order(case: Case) -> tuple[int, int, int, int, str]:
    # The length comes first so that "5/s" is before "20/s".
    return (
        SCENARIOS.index(case.scenario),
        CACHES.index(case.cache),
        case.concurrency,
        len(case.variant),
        case.variant,
    )
