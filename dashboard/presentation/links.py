"""Links between views of the same results, and to the files that hold them."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from django.http import QueryDict
from django.urls import reverse

from dashboard.pages.choice_form import CASE_FIELDS, usual_case
from dashboard.presentation.results import Results
from measurements.samples import Case


class Link(NamedTuple):
    text: str
    url: str
    is_current: bool = False


def page_url(page: str, query: QueryDict, keep: Collection[str], **changes: object) -> str:
    """`page` with the `keep` part of `query`, and `changes`."""
    values: dict[str, object] = {name: query.getlist(name) for name in keep if any(query.getlist(name))}
    return reverse(page, query=values | changes)


def case_query(case: Case) -> dict[str, object]:
    """The least that names a case among its scenario's."""
    query: dict[str, object] = {"scenario": case.scenario}
    if case.cache == "cold" and case.scenario != "cold":
        query["cache"] = "cold"
    if case.concurrency > 1 or case.scenario == "burst":
        query["concurrency"] = case.concurrency
    return query | ({"variant": case.variant} if case.variant else {})


def scenario_links(query: QueryDict, cases: Sequence[Case], current: Case | None) -> list[Link]:
    return [
        Link(
            scenario,
            page_url("compare", query, ("run", "backend"), scenario=scenario),
            current is not None and scenario == current.scenario,
        )
        for scenario in dict.fromkeys(case.scenario for case in cases)
    ]


def setting_links(query: QueryDict, cases: Sequence[Case], current: Case) -> dict[str, list[Link]]:
    """For each of cache, concurrency and variant that the scenario varies, a link to each value."""
    siblings = [case for case in cases if case.scenario == current.scenario]
    settings = {}
    for name in CASE_FIELDS[1:]:
        links = []
        for value in dict.fromkeys(getattr(case, name) for case in siblings):
            nearest = _nearest([case for case in siblings if getattr(case, name) == value], current)
            url = page_url("compare", query, ("run", "backend"), **case_query(nearest))
            links.append(Link(str(value or "none"), url, nearest == current))
        if len(links) > 1:
            settings[name] = links
    return settings


def metric_links(query: QueryDict, case: Case, metrics: Sequence[str], current: str) -> list[Link]:
    return [
        Link(
            name,
            page_url("compare", query, ("run", "backend"), **case_query(case), metric=name),
            name == current,
        )
        for name in metrics
    ]


def csv_links(results: Results, cases: Collection[Case]) -> list[Link]:
    """Exactly these cases of the chosen runs and backends."""
    query: dict[str, object] = {"run": [run.pk for run in results.runs], "backend": results.names}
    query["scenario"] = list(dict.fromkeys(case.scenario for case in cases))
    for name in CASE_FIELDS[1:]:
        if len(values := {getattr(case, name) for case in cases}) == 1 and (value := values.pop()):
            query[name] = value
    kinds = ["Summary"] if all(run.pruned_at for run in results.runs) else ["Samples", "Summary"]
    return [Link(f"{kind} CSV", reverse(f"export-{kind.lower()}", query=query)) for kind in kinds]


def hidden_fields(query: QueryDict, names: Collection[str]) -> Mapping[str, list[str]]:
    """What a form must carry along, so that sending it changes only its own part of the choice."""
    return {name: query.getlist(name) for name in names if name in query}


def _nearest(cases: Sequence[Case], to: Case) -> Case:
    def likeness(case: Case) -> int:
        return sum(getattr(case, name) == getattr(to, name) for name in CASE_FIELDS)

    best = max(map(likeness, cases))
    return usual_case([case for case in cases if likeness(case) == best])
