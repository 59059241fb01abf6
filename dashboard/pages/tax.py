"""What each backend would cost the visitor's own training loop."""

import shlex
from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from dashboard.management.options import flag
from dashboard.pages.choice_form import CASE_FIELDS, ChoiceForm
from dashboard.pages.fragments import fragment
from dashboard.pages.workload_form import FLEET_DEFAULTS, PROFILE_FIELDS, WorkloadForm
from dashboard.presentation import links
from dashboard.presentation.headline import tax_headline
from dashboard.presentation.savings import gpu_table, sandbox_table
from dashboard.presentation.taxes import Taxes, bases_of, costliest
from measurements.models import Run
from measurements.samples import Case
from measurements.selection import warm_and_cold
from measurements.tax import Profile

CHOICE = ("run", "backend", *CASE_FIELDS)
FLEET = ("current", *FLEET_DEFAULTS)
WORKLOAD = ("profile", *PROFILE_FIELDS, *FLEET)


@require_safe
def tax(request: HttpRequest) -> HttpResponse:
    query = request.GET
    form = ChoiceForm(query)
    form.is_valid()
    results = form.results
    workload = WorkloadForm(query, [entry.name for entry in results.entries], all_cold=_is_cold(form))
    taxes = _taxes(form, workload.chosen_profile()) if workload.is_valid() and form.case else None
    context: dict[str, Any] = {
        "form": form,
        "workload": workload,
        "taxes": taxes,
        "carried": links.hidden_fields(query, (*CASE_FIELDS, "profile", *PROFILE_FIELDS, *FLEET_DEFAULTS)),
        "carried_choice": links.hidden_fields(query, (*CHOICE, "profile") if workload.named else CHOICE),
        "profiles": _profile_links(query, workload),
        "bases": [
            links.Link(
                "lifecycle" if case.scenario == "warm" else str(case),
                links.page_url("tax", query, ("run", "backend", *WORKLOAD), **links.case_query(case)),
                taxes is not None and case == taxes.basis,
            )
            for case in bases_of(results)
        ],
    }
    if taxes:
        fleet = {name: workload.cleaned_data[name] for name in FLEET}
        version = results.version(taxes.cases, taxes.profile, fleet, results.names)
        context["headline"] = fragment(
            "tax/headline.html", version, lambda: {"headline": tax_headline(taxes), "taxes": taxes}
        )
        context["results"] = fragment("tax/results.html", version, lambda: _results(taxes, fleet))
    return render(request, "tax/page.html", context)


def _is_cold(form: ChoiceForm) -> bool:
    return form.names_a_case and form.case is not None and form.case.cache == "cold"


def _taxes(form: ChoiceForm, profile: Profile) -> Taxes | None:
    if not (form.names_a_case and form.case):
        return Taxes.usual(form.results, profile)
    basis = warm_and_cold(form.case)[0]
    if basis not in bases_of(form.results):
        form.add_error("scenario", f"The trials of {form.case} give no tax.")
        return None
    return Taxes(form.results, profile, basis)


def _results(taxes: Taxes, fleet: dict[str, Any]) -> dict[str, Any]:
    savings = None
    if taxes.taxed:
        current = next((each for each in taxes.taxed if each.entry.name == fleet["current"]), None)
        rivals = taxes.comparable_with(current or taxes.taxed[0])
        if current or not fleet["current"]:
            current = current or costliest(rivals)
            if taxes.profile.rollouts > 1:
                savings = gpu_table(rivals, current, fleet["gpus"], fleet["price"])
            else:
                savings = sandbox_table(rivals, current, fleet["per_minute"])
    return {
        "taxes": taxes,
        "differences": taxes.results.differences(),
        "savings": savings,
        "current": fleet["current"],
        "csv": links.csv_links(taxes.results, taxes.cases),
        "commands": _commands(taxes),
    }


def _profile_links(query: QueryDict, workload: WorkloadForm) -> list[links.Link]:
    offered = {"": "Default"} | {slug: each.name for slug, each in workload.named_profiles.items()}
    unchanged = workload.is_valid() and workload.chosen_profile() == workload.start
    return [
        links.Link(
            name,
            links.page_url("tax", query, (*CHOICE, *FLEET), **({"profile": slug} if slug else {})),
            unchanged and slug == query.get("profile", ""),
        )
        for slug, name in offered.items()
    ]


def _commands(taxes: Taxes) -> list[str]:
    """Those that print the same figures: one for each run and case that a tax was taken from."""
    sources: dict[tuple[Run, Case], list[str]] = {}
    for each in taxes.taxed:
        summary = (each.cold if each.tax.profile.cold_share == 1 else each.warm).summary
        assert summary
        participant = each.entry.participant
        sources.setdefault((participant.run, summary.case), []).append(participant.name)
    commands = []
    for (run, case), names in sources.items():
        values = links.case_query(case) | {name: f"{value:.15g}" for name, value in taxes.profile}
        if taxes.profile.cold_share == 1:  # by itself that would ask for cold trials, which they may lack
            values["cache"] = case.cache
        options = [word for name, value in values.items() for word in (flag(name), str(value))]
        is_whole_run = not taxes.results.names and sum(run == other for other, _ in sources) == 1
        named = [] if is_whole_run else names
        commands.append(shlex.join(["envtax", "tax", *named, "--run", run.short_id, *options]))
    return commands


urlpatterns = [path("tax/", tax, name="tax")]
