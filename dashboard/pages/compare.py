"""Which backend is fastest, for what, and how surely."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_safe

from dashboard.pages.board import board_page
from dashboard.pages.choice_form import ChoiceForm
from dashboard.pages.fragments import fragment
from dashboard.pages.workload_form import WorkloadForm
from dashboard.presentation import links
from dashboard.presentation.tax.headline import tax_headline
from dashboard.presentation.tax.tables import TaxTable
from dashboard.presentation.timings.headline import headline
from dashboard.presentation.timings.ladder import ladder, rungs_of
from dashboard.presentation.timings.load_details import load_details
from dashboard.presentation.timings.rollouts import rollouts_table
from dashboard.presentation.timings.sizes import sizes
from dashboard.presentation.timings.steps import step_tables
from dashboard.presentation.timings.tables import Timings
from measurements.samples import Case
from measurements.selection.basis import Workload, auto_case, choose_basis
from measurements.selection.cases import CASE_FIELDS, Selection
from measurements.selection.results import Results
from measurements.selection.taxes import Taxes


@require_safe
def compare(request: HttpRequest) -> HttpResponse:
    return board_page(request, "compare", _View)


class _View:
    def __init__(self, form: ChoiceForm, case: Case, workload: WorkloadForm) -> None:
        self.results, self.case, self.query = form.results, case, form.query
        self.timings = Timings(self.results, case, form.cleaned_data["metric"])
        self.rungs = rungs_of(case, self.results.cases)
        self.results.load(self.rungs)
        self.workload = workload.workload
        self.taxes = _taxes(self.results, case, self.workload)
        cold = {"scenario": "auto", "cache": "cold"} if case.cache == "cold" else {}
        self.tax_url = links.page_url("tax", self.query, links.KEPT, **cold)

    @property
    def version(self) -> object:
        rest = self.taxes and self.taxes.of_the_rest
        shown = self.case, self.timings.metric, self.query.get("cache")
        return *shown, self.tax_url, self.workload, bool(rest)

    def context(self, version: str) -> dict[str, Any]:
        here = links.page_url("compare", self.query, (*links.KEPT, *CASE_FIELDS))
        return {
            "results": fragment("compare/results.html", version, self._results),
            "permalink": self._permalink(),
            "nav_urls": links.nav_urls(self.query) | {"compare": here, "tax": self.tax_url},
        }

    def _permalink(self) -> str:
        named = links.case_query(self.case) | {"metric": self.timings.metric}
        # Left open, the cold share follows the tab.
        profile = links.profile_query(self.workload.profile)
        if not self.workload.sets_cold_share and not self.workload.profile.cold_share:
            del profile["cold_share"]
        return links.permalink("compare", self.query, self.results, **named, **profile)

    def _results(self) -> dict[str, Any]:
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
            "ladder": ladder(results, self.rungs, timings.ordered),
            "ladder_csv": links.csv_links(results, timings.ordered, self.rungs, ["startup"]),
            "taxes": taxes,
            "tax_table": taxes and TaxTable(taxes),
            "tax_headline": taxes and tax_headline(taxes),
            "tax_url": self.tax_url,
        }


def _taxes(results: Results, case: Case, workload: Workload) -> Taxes | None:
    """Under the tabs of one sandbox at a time. It is the table that the calculator opens with."""
    selection = Selection(cache="cold" if case.cache == "cold" else None)
    if not case.kind.tax_basis or case.kind.load or not auto_case(results, selection):
        return None
    basis = choose_basis(results, selection, workload, auto=True, choose_case=Results.usual_case)
    return Taxes(results, basis, workload.under(basis))


urlpatterns = [path("compare/", compare, name="compare")]
