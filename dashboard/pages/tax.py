"""The calculator: what each backend would cost the visitor's own training loop."""

from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_safe

from dashboard.pages.address import Address
from dashboard.pages.fragments import fragment
from dashboard.pages.picker import Picker
from dashboard.pages.to_plan import leading_to_plan
from dashboard.pages.workload_form import WorkloadForm
from dashboard.presentation import links
from dashboard.presentation.tax.bars import TaxBars
from dashboard.presentation.tax.headline import tax_headline
from dashboard.presentation.tax.job_workload import job_note
from dashboard.presentation.tax.recommendation import recommendation_of, ruled_out
from dashboard.presentation.tax.savings import gpu_table, hosts_table, sandbox_table
from dashboard.presentation.tax.sensitivity import sweep_tables
from dashboard.presentation.tax.tables import TaxTable, against_rollouts
from measurements.answers import Answer
from measurements.answers.question import ASSUMPTIONS
from measurements.claims.quoting import Quote, published_startup_shares
from measurements.models.profile import NamedProfile
from measurements.selection.basis import bases_of
from measurements.selection.cases import warm_and_cold
from measurements.selection.results import Results

# Older ones are reached from their own pages.
JOBS_OFFERED = 4


class Preset(NamedTuple):
    """A button that chooses a job or a profile, and leaves the other fields as they are."""

    text: str
    value: str
    is_current: bool


@require_safe
@leading_to_plan
def tax(request: HttpRequest) -> HttpResponse:
    if "fill" in request.GET:
        return redirect(_filled(request))
    address = Address(request)
    answer, query = address.answer, address.query
    results = answer.results if answer else address.results
    form = WorkloadForm(address, [each.name for each in results.backends])
    profiles = list(NamedProfile.objects.all())
    context: dict[str, Any] = {
        "answer": answer,
        "faults": address.faults,
        "picker": Picker("tax", address, results),
        "form": form,
        "carried": links.hidden_fields(query, [name for name in links.ASKED if name not in form.fields]),
        "corrected_url": links.url_without("tax", query, form.other_faults),
        "profiles": _profile_presets(query, profiles),
        "named": next((each for each in profiles if each.slug == query.get("profile")), None),
        "jobs": _job_presets(address),
        "bases": _basis_links(address, results),
        "nav_urls": links.nav_urls(query),
    }
    return render(request, "tax/page.html", context | (_of_answer(answer, query) if answer else {}))


def _of_answer(answer: Answer, query: QueryDict) -> dict[str, Any]:
    quotes = published_startup_shares()
    version = answer.results.version(answer.version(), quotes)
    return {
        "job_note": job_note(answer),
        "report_url": links.answer_url("report", answer),
        "csv_url": links.tax_csv_url(answer),
        "headline": fragment("tax/headline.html", version, lambda: _headline(answer)),
        "results": fragment("tax/results.html", version, lambda: _results(answer, quotes)),
    }


def _headline(answer: Answer) -> dict[str, Any]:
    return {
        "answer": answer,
        "headline": tax_headline(answer.taxes),
        "advice": recommendation_of(answer),
        "ruled_out": answer.recommendation and ruled_out(answer.recommendation),
    }


def _results(answer: Answer, quotes: list[Quote]) -> dict[str, Any]:
    taxes = answer.taxes
    return {
        "answer": answer,
        "bars": TaxBars([taxes]),
        "gpus": gpu_table(answer),
        "sandboxes": sandbox_table(answer),
        "hosts": answer.needs and hosts_table(answer.needs),
        "sweeps": sweep_tables(answer),
        "tax_table": TaxTable(taxes),
        "against_rollouts": taxes.taxed and against_rollouts(answer),
        "quotes": quotes,
        "differences": answer.results.differences(answer.case),
        "command": links.answer_command(answer),
    }


def _filled(request: HttpRequest) -> str:
    """The address without the fields that the pressed preset has values for."""
    kind, _, name = request.GET["fill"].partition(":")
    replaced = (*links.PROFILE, *ASSUMPTIONS) if kind == "job" else links.PROFILE
    return links.url_without(
        "tax", request.GET, replaced, **{kind: name} if kind in links.NAMED_PROFILE else {}
    )


def _basis_links(address: Address, results: Results) -> list[links.Link]:
    """Where cold results were chosen, each leads to cold results if it has any."""
    question, found = address.question, []
    for case in bases_of(results):
        warm, cold = twins = warm_and_cold(case)
        is_cold = "cold" in (question.cache, question.scenario) and cold in results.measured_cases
        url = links.page_url("tax", address.query, **links.case_query(cold if is_cold else case))
        text = "lifecycle" if case.kind.cache else str(warm)
        found.append(links.Link(text, url, bool(address.answer and address.answer.case in twins)))
    return found


def _profile_presets(query: QueryDict, profiles: list[NamedProfile]) -> list[Preset]:
    chosen = links.hidden_fields(query, links.PROFILE)
    return [
        Preset("Default", "default", not chosen),
        *(Preset(each.name, f"profile:{each.slug}", chosen == {"profile": [each.slug]}) for each in profiles),
    ]


def _job_presets(address: Address) -> list[Preset]:
    latest = address.jobs.only("name")[:JOBS_OFFERED]
    return [Preset(str(job), f"job:{job.pk}", is_current=False) for job in latest]


urlpatterns = [path("tax/", tax, name="tax")]
