"""Which backend is fastest, for what, and how surely."""

from typing import Any

from django.db.models import OuterRef, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe
from django_htmx.http import reselect, retarget

from dashboard.pages.choice_form import CASE_FIELDS, ChoiceForm
from dashboard.pages.fragments import fragment
from dashboard.presentation import links
from dashboard.presentation.headline import headline, tax_headline
from dashboard.presentation.ladder import ladder, rungs_of
from dashboard.presentation.sizes import sizes
from dashboard.presentation.taxes import Taxes
from dashboard.presentation.timings import Timings
from measurements.models import Backend, Participant, Run
from measurements.tax import DEFAULT_PROFILE

SCENARIOS_WITH_TAX = ("warm", "cold", "episode")


@require_safe
def compare(request: HttpRequest) -> HttpResponse:
    form = ChoiceForm(request.GET)
    form.is_valid()
    results, query = form.results, request.GET
    view = _View(form) if form.case else None
    active = _active_run(form)
    version = results.version(form.case, view and view.timings.metric, view and view.address, bool(active))
    context: dict[str, Any] = {
        "active": active,
        "poll_url": links.page_url("compare", query, list(form.fields), seen=version),
        "is_shown": active in results.runs,
    }
    is_poll = "HX-Request" in request.headers and "seen" in query
    if is_poll and query["seen"] == version:
        return render(request, "compare/progress.html", context)

    context |= {
        "form": form,
        "carried": links.hidden_fields(query, (*CASE_FIELDS, "metric") if form.case else ()),
        "scenarios": links.scenario_links(query, results.cases, form.case),
        "results": view and fragment("compare/results.html", version, view.context),
        "unable": [entry.participant for entry in results.entries if entry.participant.problem],
    }
    if not (form.errors or form.cleaned_data["run"] or form.cleaned_data["backend"]):
        context |= _backends_left_out(form)
    response = render(request, "compare/page.html", context)
    return reselect(retarget(response, "#view"), "#view") if is_poll else response


class _View:
    """Making one loads every summary that it shows. All that is slow waits for `context`."""

    def __init__(self, form: ChoiceForm) -> None:
        assert form.case
        self.results, self.case, self.query = form.results, form.case, form.query
        self.address = links.page_url("compare", self.query, ("run", "backend"))
        self.timings = Timings(self.results, self.case, form.cleaned_data["metric"])
        self.rungs = rungs_of(self.case, self.results.cases)
        self.results.load(self.rungs)
        self.taxes = None
        if self.case.scenario in SCENARIOS_WITH_TAX:
            profile = DEFAULT_PROFILE.changed(cold_share=1 if self.case.cache == "cold" else None)
            self.taxes = Taxes.usual(self.results, profile)

    def context(self) -> dict[str, Any]:
        results, case, timings, taxes = self.results, self.case, self.timings, self.taxes
        return {
            "case": case,
            "headline": headline(timings),
            "differences": results.differences(),
            "scenarios": links.scenario_links(self.query, results.cases, case),
            "settings": links.setting_links(self.query, results.cases, case),
            "metrics": links.metric_links(self.query, case, timings.metrics, timings.metric),
            "timings": timings,
            "sizes": sizes(timings),
            "twin_names": list(timings.twins),
            "csv": links.csv_links(results, timings.shown.values()),
            "ladder": ladder(results, self.rungs, [each.entry for each in timings.ordered]),
            "ladder_csv": links.csv_links(results, self.rungs),
            "taxes": taxes,
            "tax_headline": taxes and tax_headline(taxes),
            "tax_csv": taxes and links.csv_links(results, taxes.cases),
            "tax_url": links.page_url("tax", self.query, ("run", "backend")),
        }


def _active_run(form: ChoiceForm) -> Run | None:
    """The one whose progress the page follows: a shown one, or without a choice of runs, any."""
    shown = [run for run in form.results.runs if run.is_active]
    if shown or form.cleaned_data.get("run"):
        return next(iter(shown), None)
    # "running" sorts after "queued".
    return Run.objects.filter(status__in=Run.ACTIVE).order_by("-status", "created_at").first()


def _backends_left_out(form: ChoiceForm) -> dict[str, Any]:
    """The newest run may hold one newcomer alone, and must not hide the rest."""
    shown = form.results.all_names
    others = Backend.objects.exclude(name__in=shown)
    measured = Participant.objects.filter(backend=OuterRef("pk"), problem="", run__status=Run.Status.FINISHED)
    # Only the index of names gives this order. With EXISTS or "=", PostgreSQL chooses to read every run.
    by_name = measured.filter(name__gte=OuterRef("name"), name__lte=OuterRef("name")).order_by("-name", "-pk")
    newest = Subquery(by_name.values("pk")[:1])
    elsewhere = list(others.alias(newest=newest).filter(newest__isnull=False).values_list("name", flat=True))
    return {
        "absent": others.filter(trusted=True).exclude(problem=""),
        "elsewhere": elsewhere,
        "together_url": links.page_url("compare", form.query, (), backend=[*shown, *elsewhere]),
    }


urlpatterns = [path("", compare, name="compare")]
