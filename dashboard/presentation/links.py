"""Links between views of the same results, and to their files. None holds a value that nobody chose."""

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from django.http import QueryDict
from django.urls import reverse

from dashboard.management.options import flag
from measurements.answers import Answer, Question
from measurements.formats.scope import SERIES_SEPARATOR
from measurements.models import Series
from measurements.samples import CASE_FIELDS, Case
from measurements.selection.cases import usual_case
from measurements.selection.result import Result
from measurements.selection.results import Results
from measurements.tax.profile import Profile

# The parts of a choice, by their names in an address.
SOURCE = ("run", "board", "section", "backend")
NAMED_PROFILE = ("profile", "job")
PROFILE = (*NAMED_PROFILE, *Profile.model_fields)
ASKED = tuple(Question.model_fields)
KEPT = tuple(name for name in ASKED if name not in CASE_FIELDS)
"""What every link between the front page, the compare page and the calculator keeps."""
VIEW = (*ASKED, "metric")
WARM_AND_COLD = "warm-and-cold"
"""As `starts`, it asks the tax CSV for the front page's rows."""


class Link(NamedTuple):
    text: str
    url: str
    is_current: bool = False


def page_url(page: str, query: QueryDict, keep: Collection[str] = KEPT, /, **changes: object) -> str:
    """`page` with the `keep` part of `query`, and `changes`."""
    return reverse(page, query={**hidden_fields(query, keep), **changes})


def url_without(page: str, query: QueryDict, names: Collection[str], /, **changes: object) -> str:
    return page_url(page, query, [name for name in VIEW if name not in names], **changes)


def answer_url(page: str, answer: Answer, **more: object) -> str:
    """`page` with the same figures, whatever is measured later."""
    return reverse(page, query=_pinned(answer) | more)


def tax_csv_url(answer: Answer, of_halves: bool = False) -> str:
    return answer_url("export-tax", answer, **{"starts": WARM_AND_COLD} if of_halves else {})


def answer_command(answer: Answer) -> str:
    """The command that prints the same figures, whatever is measured later."""
    words, chosen = ["envtax", "tax"], _pinned(answer)
    for name, value in chosen.items():
        for each in value if isinstance(value, list) else [value]:
            words += [each] if name == "backend" else [flag(name), each]
    return shlex.join(words)


def nav_urls(query: QueryDict) -> dict[str, str]:
    """For the site's navigation, so that it keeps what the visitor chose."""
    return {page: page_url(page, query, ASKED) for page in ("front", "tax", "compare")}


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
    scenarios = {case.scenario for case in cases}
    # A filter cannot ask for a blank variant.
    has_other_variants = not any(case.variant for case in cases) and any(
        case.variant for case in results.cases if case.scenario in scenarios
    )
    if (results.is_board and results.runs[1:]) or has_other_variants:
        beside = (results.beside(result, case) for result in shown for case in cases)
        if not (ids := _ids(result.series for result in beside if result.series)):
            return []
        query: dict[str, object] = {"series": ids}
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


def export_url(name: str, series: Iterable[Series], metrics: Iterable[str] = ()) -> str:
    """By ID, because a blank filter matches anything, so no filter selects the case that has no variant."""
    return reverse(f"export-{name}", query={"series": _ids(series), "metric": list(metrics)})


def sources_url(series: Iterable[Series]) -> str:
    """The page that lists these series. It is written out, since a page has hundreds of these."""
    return f"/samples/?series={_ids(series)}"


def _ids(series: Iterable[Series]) -> str:
    return SERIES_SEPARATOR.join(dict.fromkeys(str(each.pk) for each in series))


def hidden_fields(query: QueryDict, names: Iterable[str]) -> Mapping[str, list[str]]:
    """What a link or a form must carry along, so that it changes only its own part of the choice."""
    return {name: query.getlist(name) for name in names if any(query.getlist(name))}


def _pinned(answer: Answer) -> dict[str, Any]:
    return (answer.question.pinned(answer.results) or answer.question).chosen()


def _nearest(cases: Sequence[Case], to: Case) -> Case:
    def likeness(case: Case) -> int:
        return sum(getattr(case, name) == getattr(to, name) for name in CASE_FIELDS)

    best = max(map(likeness, cases))
    return usual_case([case for case in cases if likeness(case) == best])
