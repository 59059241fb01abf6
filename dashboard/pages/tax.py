"""What each backend would cost the visitor's own training loop."""

import shlex
from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import path
from django.utils.text import Truncator
from django.views.decorators.http import require_safe

from dashboard.management.options import flag
from dashboard.pages.choice_form import TaxChoiceForm
from dashboard.pages.fragments import fragment
from dashboard.pages.workload_form import WorkloadForm
from dashboard.presentation import links
from dashboard.presentation.jobs import profile_note
from dashboard.presentation.savings import gpu_table, hosts_table, sandbox_table
from dashboard.presentation.tax_headline import tax_headline
from dashboard.presentation.taxes import TaxExhibits
from measurements.claims.quoting import Quote, published_startup_shares
from measurements.jobs.models import Job, JobQuerySet
from measurements.models import Run
from measurements.selection.basis import auto_case, bases_of, choose_basis
from measurements.selection.board import pin_of
from measurements.selection.cases import CASE_FIELDS, NoSuchCase, warm_and_cold
from measurements.selection.hosts import hosts_needed
from measurements.selection.results import Results
from measurements.selection.taxes import Taxes
from measurements.tax import Fleet

CHOICE = (*links.SOURCE, *CASE_FIELDS)
# Older ones are reached from their own pages.
JOBS_OFFERED = 4


@require_safe
def tax(request: HttpRequest) -> HttpResponse:
    form = TaxChoiceForm(request.GET)
    form.is_valid()
    results, query = form.results, form.query
    jobs = Job.objects.seen_by(request.user)
    workload = WorkloadForm(query, jobs, [each.name for each in results.backends])
    taxes = _taxes(form, workload) if workload.is_valid() and form.is_valid() and results.cases else None
    if taxes:
        workload.show_cold_share(taxes.asked.cold_share)
    context: dict[str, Any] = {
        "form": form,
        "workload": workload,
        "taxes": taxes,
        "carried": links.hidden_fields(query, (*CASE_FIELDS, *links.PROFILE, *links.FLEET[1:])),
        "carried_choice": links.hidden_fields(
            query, [*CHOICE, *["profile"] * bool(workload.named), *["job"] * bool(workload.named_job)]
        ),
        "jobs": _job_links(query, jobs, workload.named_job),
        "job_note": workload.named_job and profile_note(workload.named_job.audit),
        "profiles": _profile_links(query, workload, taxes),
        "bases": _basis_links(query, results, taxes),
        "nav_urls": {
            "compare": _compare_url(form, taxes),
            "tax": links.page_url("tax", query, (*links.KEPT, *(CASE_FIELDS if taxes else ()))),
        },
    }
    if taxes:
        fleet = {name: workload.cleaned_data[name] for name in links.FLEET}
        quotes = published_startup_shares()
        version = results.version(taxes.case, taxes.asked, fleet, bool(taxes.of_the_rest), quotes)
        values = links.case_query(taxes.case) | links.profile_query(taxes.asked)
        context |= {
            "permalink": links.permalink("tax", query, results, **values),
            "headline": fragment(
                "tax/headline.html", version, lambda: {"headline": tax_headline(taxes), "taxes": taxes}
            ),
            "results": fragment("tax/results.html", version, lambda: _results(taxes, quotes, **fleet)),
        }
    return render(request, "tax/page.html", context)


def _taxes(form: TaxChoiceForm, workload_form: WorkloadForm) -> Taxes | None:
    results, selection, workload = form.results, form.selection, workload_form.workload
    if not selection and not auto_case(results, selection):
        return None
    try:
        case = choose_basis(results, selection, workload, auto=form.is_auto, choose_case=Results.usual_case)
    except NoSuchCase as error:
        form.refuse(error)
        return None
    return Taxes(results, case, workload.under(case))


def _results(
    taxes: Taxes, quotes: list[Quote], current: str, gpus: int, price: float, per_minute: float
) -> dict[str, Any]:
    savings, fleet = None, {}
    if in_use := taxes.in_use(current):
        if taxes.asked.rollouts > 1:
            savings = gpu_table(taxes, in_use, Fleet(gpus, price))
            fleet = {"current": in_use.result.name, "gpus": str(gpus), "price": f"{price:.15g}"}
        else:
            savings = sandbox_table(taxes, in_use, per_minute)
    needs = hosts_needed(taxes, per_minute)
    if needs and taxes.asked.rollouts == 1:
        fleet = {"per_minute": f"{per_minute:.15g}"}
    return {
        "taxes": taxes,
        "hosts": hosts_table(needs) if needs else None,
        "tax_exhibits": TaxExhibits(taxes, sorted({quote.value for quote in quotes})),
        "quotes": quotes,
        "differences": taxes.results.differences(taxes.case),
        "savings": savings,
        "current": current,
        "csv": links.tax_csv_links(taxes),
        "commands": [*_commands(taxes, fleet), *(_commands(rest, {}) if (rest := taxes.of_the_rest) else ())],
    }


def _compare_url(form: TaxChoiceForm, taxes: Taxes | None) -> str:
    case = links.case_query(taxes.case) if taxes and form.selection else {}
    return links.page_url("compare", form.query, links.KEPT, **case)


def _basis_links(query: QueryDict, results: Results, taxes: Taxes | None) -> list[links.Link]:
    """From a cold basis, each leads to cold trials where there are any."""
    found = []
    for case in bases_of(results):
        warm, cold = twins = warm_and_cold(case)
        target = cold if taxes and taxes.case.cache == "cold" and cold in results.measured_cases else case
        url = links.page_url("tax", query, links.KEPT, **links.case_query(target))
        found.append(
            links.Link(
                "lifecycle" if case.kind.cache else str(warm), url, bool(taxes and taxes.case in twins)
            )
        )
    return found


def _profile_links(query: QueryDict, workload: WorkloadForm, taxes: Taxes | None) -> list[links.Link]:
    offered = {"": "Default"} | {slug: each.name for slug, each in workload.named_profiles.items()}
    unchanged = taxes is not None and taxes.asked == workload.start.under(taxes.case)
    return [
        links.Link(
            name,
            links.page_url("tax", query, (*CHOICE, *links.FLEET), **({"profile": slug} if slug else {})),
            unchanged and slug == query.get("profile", "") and not workload.named_job,
        )
        for slug, name in offered.items()
    ]


def _job_links(query: QueryDict, jobs: JobQuerySet, chosen: Job | None) -> list[links.Link]:
    latest = jobs.filter(stored_audit__profile__has_key="turns").only("name")[:JOBS_OFFERED]
    return [
        links.Link(
            Truncator(job.name).chars(40),
            links.page_url("tax", query, (*CHOICE, *links.FLEET), job=job.pk),
            job == chosen,
        )
        for job in dict.fromkeys([*latest, *filter(None, [chosen])])
    ]


def _commands(taxes: Taxes, fleet: dict[str, str]) -> list[str]:
    """Those that print the same figures, now and later: one for the board, or one for each chosen run."""
    results = taxes.results
    values = links.case_query(taxes.case) | {"cache": taxes.case.cache} | links.profile_query(taxes.asked)
    is_everyone = not results.names and len(taxes.shown) == len(results.backends)
    by_run: dict[Run | None, list[str]] = {}
    for result in taxes.shown if taxes.taxed else ():
        by_run.setdefault(None if results.is_board else result.run, []).append(result.participant.name)
    commands = []
    for run, names in by_run.items():
        source = {"run": run.short_id} if run else {"board": pin_of(results)}
        options = source | values | (fleet if not run or len(results.runs) == 1 else {})
        words = [word for name, value in options.items() for word in (flag(name), str(value))]
        commands.append(shlex.join(["envtax", "tax", *([] if is_everyone else names), *words]))
    return commands


urlpatterns = [path("tax/", tax, name="tax")]
