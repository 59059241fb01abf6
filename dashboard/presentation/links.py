"""Links between views of the same results, and to the files that hold them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from django.http import QueryDict
from django.urls import reverse

from measurements.formats.scope import SERIES_SEPARATOR
from measurements.models import Series
from measurements.samples import Case, Section
from measurements.selection.board import MOST_PINNED, pin_of
from measurements.selection.cases import CASE_FIELDS, usual_case
from measurements.selection.result import Result
from measurements.selection.results import Results, runs_of
from measurements.selection.taxes import Taxes
from measurements.tax import Profile

# The parts of a choice, by their names in an address.
SOURCE = ("run", "board", "section", "backend")
NAMED_PROFILE = ("profile", "job")
PROFILE = (*NAMED_PROFILE, *Profile.model_fields)
FLEET = ("current", "gpus", "price", "per_minute")
KEPT = (*SOURCE, *PROFILE, *FLEET)
"""What every link between the front page, the compare page and the calculator keeps."""
WARM_AND_COLD = "warm-and-cold"
"""As `starts`, it asks the tax CSV for the front page's rows."""


class Link(NamedTuple):
    text: str
    url: str
    is_current: bool = False


def page_url(page: str, query: QueryDict, keep: Collection[str] = KEPT, /, **changes: object) -> str:
    """`page` with the `keep` part of `query`, and `changes`."""
    values: dict[str, object] = {name: query.getlist(name) for name in keep if any(query.getlist(name))}
    return reverse(page, query=values | changes)


def nav_urls(query: QueryDict) -> dict[str, str]:
    """For the site's navigation, so that it keeps what the visitor chose."""
    return {page: page_url(page, query) for page in ("front", "tax", "compare")}


def with_section(query: QueryDict, results: Results) -> QueryDict:
    """Names a section that is shown only by default, so that no link leaves it unawares."""
    sections = {run.section for run in results.runs}
    if not results.is_board or sections != {Section.ELSEWHERE}:
        return query
    named = query.copy()
    named["section"] = Section.ELSEWHERE.value
    return named


def pinned(results: Results) -> dict[str, object]:
    """Names these very results, whatever is measured later. Empty where an address cannot name them all."""
    if not results.is_board:
        return {"run": [run.pk for run in results.runs]}
    return {"board": pin_of(results)} if len(runs_of(results.everyone)) <= MOST_PINNED else {}


def permalink(page: str, query: QueryDict, results: Results, **values: object) -> str:
    keep = [name for name in KEPT if name not in NAMED_PROFILE]
    return page_url(page, query, keep, **values | pin) if (pin := pinned(results)) else ""


def profile_query(profile: Profile) -> dict[str, object]:
    """Spelled out, because staff may change a named profile."""
    return {name: f"{value:.15g}" for name, value in profile}


def case_query(case: Case) -> dict[str, object]:
    """The least that names a case among its scenario's."""
    query: dict[str, object] = {"scenario": case.scenario}
    if case.cache == "cold" and not case.kind.cache:
        query["cache"] = "cold"
    if case.concurrency > 1 or case.kind.has_concurrency:
        query["concurrency"] = case.concurrency
    return query | ({"variant": case.variant} if case.variant else {})


def scenario_links(query: QueryDict, cases: Sequence[Case], current: Case | None) -> list[Link]:
    """A cold cache that was chosen is kept, where the scenario has one."""
    links = []
    for scenario in dict.fromkeys(case.scenario for case in cases):
        caches = {case.cache for case in cases if case.scenario == scenario}
        keep = (*KEPT, "cache") if query.get("cache") == "cold" and "cold" in caches else KEPT
        url = page_url("compare", query, keep, scenario=scenario)
        links.append(Link(scenario, url, current is not None and scenario == current.scenario))
    return links


def setting_links(query: QueryDict, cases: Sequence[Case], current: Case) -> dict[str, list[Link]]:
    """For each of cache, concurrency and variant that the scenario varies, a link to each value."""
    siblings = [case for case in cases if case.scenario == current.scenario]
    settings = {}
    for name in CASE_FIELDS[1:]:
        links = []
        for value in dict.fromkeys(getattr(case, name) for case in siblings):
            nearest = _nearest([case for case in siblings if getattr(case, name) == value], current)
            url = page_url("compare", query, KEPT, **case_query(nearest))
            links.append(Link(str(value or "none"), url, nearest == current))
        if len(links) > 1:
            settings[name] = links
    return settings


def metric_links(query: QueryDict, case: Case, metrics: Sequence[str], current: str) -> list[Link]:
    return [
        Link(name, page_url("compare", query, KEPT, **case_query(case), metric=name), name == current)
        for name in metrics
    ]


def csv_links(
    results: Results, shown: Iterable[Result], cases: Collection[Case], metrics: Sequence[str]
) -> list[Link]:
    """The summary of exactly these metrics, cases and results, and all the samples behind it."""
    query: dict[str, object]
    scenarios = {case.scenario for case in cases}
    # A filter cannot ask for a blank variant.
    has_other_variants = not any(case.variant for case in cases) and any(
        case.variant for case in results.cases if case.scenario in scenarios
    )
    if (results.is_board and results.runs[1:]) or has_other_variants:
        beside = (results.beside(result, case) for result in shown for case in cases)
        ids = dict.fromkeys(str(result.series.pk) for result in beside if result.series)
        query = {"series": SERIES_SEPARATOR.join(ids)}
        if not ids:
            return []
    else:
        query = {"run": [run.pk for run in results.runs], "backend": results.names}
        query["scenario"] = list(dict.fromkeys(case.scenario for case in cases))
        for name in CASE_FIELDS[1:]:
            if len(values := {getattr(case, name) for case in cases}) == 1 and (value := values.pop()):
                query[name] = value
    links = [Link("Summary CSV", reverse("export-summary", query=query | {"metric": metrics}))]
    if not all(run.pruned_at for run in results.runs):
        links.append(Link("Samples CSV", reverse("export-samples", query=query)))
    return links


def tax_csv_url(taxes: Taxes, **more: object) -> str:
    """Of this table's rows, whatever is measured later."""
    results = taxes.results
    names = [each.participant.name for each in taxes.shown]
    is_everyone = not results.names and len(names) == len(results.backends)
    query = pinned(results) | ({} if is_everyone else {"backend": list(dict.fromkeys(names))})
    return reverse("export-tax", query=query | case_query(taxes.case) | profile_query(taxes.asked) | more)


def sources_url(series: Iterable[Series]) -> str:
    """The page that lists these series. It is written out, since a page has hundreds of these."""
    return f"/samples/?series={SERIES_SEPARATOR.join(dict.fromkeys(str(each.pk) for each in series))}"


def hidden_fields(query: QueryDict, names: Collection[str]) -> Mapping[str, list[str]]:
    """What a form must carry along, so that sending it changes only its own part of the choice."""
    return {name: query.getlist(name) for name in names if name in query}


def _nearest(cases: Sequence[Case], to: Case) -> Case:
    def likeness(case: Case) -> int:
        return sum(getattr(case, name) == getattr(to, name) for name in CASE_FIELDS)

    best = max(map(likeness, cases))
    return usual_case([case for case in cases if likeness(case) == best])
