"""The calculator: what each backend would cost the visitor's own training loop."""

from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.http import urlencode
from django.views.decorators.http import require_safe

from dashboard.pages.calculation import Calculation
from dashboard.pages.fragments import fragment
from dashboard.pages.workload_form import WorkloadForm
from dashboard.presentation import links
from dashboard.presentation.jobs.audit import profile_note
from dashboard.presentation.tax.bars import TaxBars
from dashboard.presentation.tax.decision import Decision
from dashboard.presentation.tax.headline import tax_headline
from dashboard.presentation.tax.tables import TaxTable, against_rollouts, whole_of
from measurements.claims.quoting import Quote, published_startup_shares
from measurements.jobs.models import Job
from measurements.samples import Section
from measurements.selection.basis import bases_of
from measurements.selection.cases import CASE_FIELDS, warm_and_cold
from measurements.selection.results import Results
from measurements.selection.taxes import Taxes

CHOICE = (*links.SOURCE, *CASE_FIELDS)
# Older ones are reached from their own pages.
JOBS_OFFERED = 4


class Preset(NamedTuple):
    """A button that fills in some of the fields, and leaves the others as they are."""

    text: str
    value: str
    is_current: bool


@require_safe
def tax(request: HttpRequest) -> HttpResponse:
    if "fill" in request.GET:
        return redirect(_filled(request))
    calculation = Calculation(request)
    form, workload, taxes, query = (
        calculation.choice,
        calculation.workload,
        calculation.taxes,
        calculation.query,
    )
    context: dict[str, Any] = {
        "form": form,
        "workload": workload,
        "taxes": taxes,
        "carried": links.hidden_fields(query, (*CASE_FIELDS, *links.PROFILE, *links.FLEET)),
        "carried_choice": links.hidden_fields(
            query, [*CHOICE, *["profile"] * bool(workload.named), *["job"] * bool(workload.named_job)]
        ),
        "profiles": _profile_presets(calculation),
        "jobs": _job_presets(calculation),
        "job_note": workload.named_job and profile_note(workload.named_job.audit, bool(calculation.replayed)),
        "standard_url": calculation.replayed and links.page_url("tax", query, section=Section.MEASURED.value),
        "bases": _basis_links(query, calculation.results, taxes),
        "nav_urls": links.nav_urls(query),
    }
    if decision := calculation.decision(with_defaults=True):
        workload.show_cold_share(decision.taxes.asked.cold_share)
        context |= _of_decision(decision, calculation)
    return render(request, "tax/page.html", context)


def _of_decision(decision: Decision, calculation: Calculation) -> dict[str, Any]:
    taxes, results, query, job = decision.taxes, calculation.results, calculation.query.copy(), decision.job
    # A cold basis implies it, and the pages that these links lead to may have another.
    if taxes.asked.cold_share:
        query["cold_share"] = f"{taxes.asked.cold_share:.15g}"
    quotes = published_startup_shares()
    inputs = decision.named, decision.fleet, decision.per_minute, job and (job.pk, decision.replays)
    # Finding these loads their summaries, which then count in the version.
    tables = taxes.case, decision.with_cold.case, bool(taxes.of_the_rest)
    version = results.version(tables, taxes.asked, inputs, quotes)
    case = links.case_query(taxes.case)
    fleet = {name: calculation.workload.data[name] for name in links.FLEET[1:]}
    pinned = case | links.profile_query(taxes.asked)
    if job and decision.current and not decision.is_assumed:
        pinned["current"] = decision.current.name
    return {
        "permalink": links.permalink("tax", query, results, **pinned),
        "report_url": links.page_url("report", query, **{} if calculation.replayed else case, **fleet),
        "nav_urls": links.nav_urls(query)
        | {
            "tax": links.page_url("tax", query, (*links.KEPT, *CASE_FIELDS)),
            "compare": links.page_url("compare", query, **case if calculation.choice.selection else {}),
        },
        "headline": fragment(
            "tax/headline.html", version, lambda: {"headline": tax_headline(taxes), "decision": decision}
        ),
        "results": fragment("tax/results.html", version, lambda: _results(decision, quotes)),
    }


def _results(decision: Decision, quotes: list[Quote]) -> dict[str, Any]:
    taxes = decision.taxes
    return {
        "decision": decision,
        "taxes": taxes,
        "bars": TaxBars({f"Share of {whole_of(taxes.asked)}": taxes}),
        "tax_table": TaxTable(taxes),
        "against_rollouts": against_rollouts(taxes) if taxes.taxed else None,
        "quotes": quotes,
        "differences": taxes.results.differences(taxes.case),
    }


def _filled(request: HttpRequest) -> str:
    """The address without the fields that the pressed preset has values for."""
    kind, _, name = request.GET["fill"].partition(":")
    replaced = set(links.PROFILE)
    if kind == "job":
        jobs = Job.objects.seen_by(request.user)
        job = WorkloadForm(QueryDict(urlencode({"job": name})), jobs).named_job
        # What an earlier preset filled in is no choice of the visitor's.
        earlier = links.profile_query(WorkloadForm(request.GET, jobs).start.profile)
        untouched = (field for field, value in earlier.items() if request.GET.get(field) == value)
        replaced = {*links.NAMED_PROFILE, *untouched, *(job.audit.profile if job else ())}
    keep = [each for each in (*links.KEPT, *CASE_FIELDS) if each not in replaced]
    return links.page_url("tax", request.GET, keep, **{kind: name} if kind in links.NAMED_PROFILE else {})


def _basis_links(query: QueryDict, results: Results, taxes: Taxes | None) -> list[links.Link]:
    """From a cold basis, each leads to cold trials where there are any."""
    found = []
    for case in bases_of(results):
        warm, cold = twins = warm_and_cold(case)
        is_cold = taxes is not None and taxes.case.cache == "cold"
        target = cold if is_cold and cold in results.measured_cases else case
        share = {"cold_share": f"{taxes.asked.cold_share:.15g}"} if taxes and is_cold else {}
        url = links.page_url("tax", query, links.KEPT, **links.case_query(target), **share)
        text = "lifecycle" if case.kind.cache else str(warm)
        found.append(links.Link(text, url, bool(taxes and taxes.case in twins)))
    return found


def _profile_presets(calculation: Calculation) -> list[Preset]:
    workload, taxes = calculation.workload, calculation.taxes
    is_unchanged = bool(taxes and taxes.asked == workload.start.under(taxes.case) and not workload.named_job)
    return [
        Preset("Default", "default", is_unchanged and not workload.named),
        *(
            Preset(each.name, f"profile:{slug}", is_unchanged and each == workload.named)
            for slug, each in workload.named_profiles.items()
        ),
    ]


def _job_presets(calculation: Calculation) -> list[Preset]:
    chosen = calculation.workload.named_job
    latest = calculation.jobs.filter(stored_audit__profile__has_key="turns").only("name")[:JOBS_OFFERED]
    return [
        Preset(str(job), f"job:{job.pk}", job == chosen)
        for job in dict.fromkeys([*latest, *filter(None, [chosen])])
    ]


urlpatterns = [path("tax/", tax, name="tax")]
