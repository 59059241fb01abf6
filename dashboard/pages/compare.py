"""Which backend is fastest, for what, and how surely."""

from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe
from django_htmx.http import reselect, retarget

from dashboard.pages.choice_form import ChoiceForm
from dashboard.pages.fragments import fragment
from dashboard.pages.workload_form import WorkloadForm
from dashboard.presentation import links
from dashboard.presentation.headline import headline
from dashboard.presentation.ladder import ladder, rungs_of
from dashboard.presentation.load_details import load_details
from dashboard.presentation.rollouts import rollouts_table
from dashboard.presentation.sizes import sizes
from dashboard.presentation.steps import step_tables
from dashboard.presentation.tax_headline import tax_headline
from dashboard.presentation.taxes import TaxExhibits
from dashboard.presentation.timings import Timings
from measurements.jobs.models import Job, JobQuerySet
from measurements.models import Backend, Run
from measurements.samples import Case
from measurements.selection.basis import Workload, auto_case, choose_basis
from measurements.selection.cases import CASE_FIELDS, Selection
from measurements.selection.results import Results
from measurements.selection.taxes import Taxes


@require_safe
def compare(request: HttpRequest) -> HttpResponse:
    form = ChoiceForm(request.GET)
    form.is_valid()
    results, query = form.results, form.query
    view = _View(form, form.case, Job.objects.seen_by(request.user)) if form.case else None
    active = _active_run(form)
    version = results.version(view and view.version, bool(active))
    context: dict[str, Any] = {
        "active": active,
        "poll_url": links.page_url("compare", request.GET, [*form.fields, *links.KEPT], seen=version),
        "is_shown": active in results.runs,
    }
    is_poll = "HX-Request" in request.headers and "seen" in query
    if is_poll and query["seen"] == version:
        return render(request, "compare/progress.html", context)

    participants = [each.participant for each in results.backends]
    context |= {
        "form": form,
        "carried": links.hidden_fields(
            query, (*links.PROFILE, *links.FLEET, *((*CASE_FIELDS, "metric") if view else ()))
        ),
        "scenarios": links.scenario_links(query, results.cases, form.case),
        "results": view and fragment("compare/results.html", version, view.context),
        "permalink": view and view.permalink,
        "nav_urls": {
            "compare": links.page_url("compare", query, (*links.KEPT, *(CASE_FIELDS if view else ()))),
            "tax": view.tax_url if view else links.page_url("tax", query),
        },
        "unable": [participant for participant in participants if participant.problem],
    }
    if not (form.errors or any(query.get(name) for name in links.SOURCE)):
        absent = Backend.objects.filter(trusted=True).exclude(name__in=results.all_names)
        context["absent"] = absent.exclude(problem="")
    response = render(request, "compare/page.html", context)
    return reselect(retarget(response, "#view"), "#view") if is_poll else response


class _View:
    """Making one loads every summary that it shows. All that is slow waits for `context`."""

    def __init__(self, form: ChoiceForm, case: Case, jobs: JobQuerySet) -> None:
        self.results, self.case, self.query = form.results, case, form.query
        self.timings = Timings(self.results, case, form.cleaned_data["metric"])
        self.rungs = rungs_of(case, self.results.cases)
        self.results.load(self.rungs)
        self.workload = _workload(self.query, jobs)
        self.taxes = _taxes(self.results, case, self.workload)
        cold = {"scenario": "auto", "cache": "cold"} if case.cache == "cold" else {}
        self.tax_url = links.page_url("tax", self.query, links.KEPT, **cold)

    @property
    def version(self) -> object:
        rest = self.taxes and self.taxes.of_the_rest
        return (
            self.case,
            self.timings.metric,
            self.tax_url,
            self.query.get("cache"),
            self.workload,
            bool(rest),
        )

    @property
    def permalink(self) -> str:
        named = links.case_query(self.case) | {"metric": self.timings.metric}
        # Left open, the cold share follows the tab.
        profile = links.profile_query(self.workload.profile)
        if not self.workload.sets_cold_share and not self.workload.profile.cold_share:
            del profile["cold_share"]
        return links.permalink("compare", self.query, self.results, **named, **profile)

    def context(self) -> dict[str, Any]:
        results, case, timings, taxes = self.results, self.case, self.timings, self.taxes
        return {
            "case": case,
            "headline": headline(timings),
            "differences": results.differences(case),
            "scenarios": links.scenario_links(self.query, results.cases, case),
            "settings": links.setting_links(self.query, results.cases, case),
            "metrics": links.metric_links(self.query, case, timings.metrics, timings.metric),
            "timings": timings,
            "step_tables": step_tables(timings.ordered),
            "rollouts": rollouts_table(timings.ordered),
            "load_details": load_details(timings.ordered),
            "sizes": sizes(timings),
            "twin_names": list(timings.twins),
            "csv": links.csv_links(results, timings.ordered, timings.shown.values()),
            "ladder": ladder(results, self.rungs, timings.ordered),
            "ladder_csv": links.csv_links(results, timings.ordered, self.rungs),
            "taxes": taxes,
            "tax_exhibits": taxes and TaxExhibits(taxes),
            "tax_headline": taxes and tax_headline(taxes),
            "tax_csv": taxes and links.tax_csv_links(taxes),
            "tax_url": self.tax_url,
        }


def _workload(query: QueryDict, jobs: JobQuerySet) -> Workload:
    """As it was chosen on the tax page, which is where a wrong value is refused."""
    if any(name in query for name in links.PROFILE) and (form := WorkloadForm(query, jobs)).is_valid():
        return form.workload
    return Workload()


def _taxes(results: Results, case: Case, workload: Workload) -> Taxes | None:
    """Under the tabs of one sandbox at a time. It is the table that the tax page opens with."""
    selection = Selection(cache="cold" if case.cache == "cold" else None)
    if not case.kind.tax_basis or case.kind.load or not auto_case(results, selection):
        return None
    basis = choose_basis(results, selection, workload, auto=True, choose_case=Results.usual_case)
    return Taxes(results, basis, workload.under(basis))


def _active_run(form: ChoiceForm) -> Run | None:
    """The one whose progress the page follows: a shown one, or without a choice of runs, any."""
    shown = [run for run in form.results.runs if run.is_active]
    if shown or form.query.get("run") or form.query.get("board"):
        return next(iter(shown), None)
    # "running" sorts after "queued".
    return Run.objects.filter(status__in=Run.ACTIVE).order_by("-status", "created_at").first()


urlpatterns = [path("", compare, name="compare")]
