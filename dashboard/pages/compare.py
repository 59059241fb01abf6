"""Which backend is fastest, for what, and how surely."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_safe

from dashboard.pages.address import Address, shows_halves
from dashboard.pages.board import board_page
from dashboard.pages.fragments import fragment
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
from measurements.answers import Answer
from measurements.errors import InputError
from measurements.samples import CASE_FIELDS, SUMMARY_METRICS, Case


@require_safe
def compare(request: HttpRequest) -> HttpResponse:
    # The tabs choose the timings. The tax under them is the front page's.
    return board_page(request, "compare", Address(request, not_of_the_tax=CASE_FIELDS), _View)


class _View:
    def __init__(self, address: Address) -> None:
        self.results, self.query = address.results, address.query
        if (metric := self.query.get("metric", "")) not in ("", *SUMMARY_METRICS):
            raise InputError(f"the metric must be one of {', '.join(SUMMARY_METRICS)}", field="metric")
        self.case = case = self.results.usual_case(address.question.selection)
        self.timings = Timings(self.results, case, metric)
        self.rungs = rungs_of(case, self.results.cases)
        self.results.load(self.rungs)
        self.whole, self.answer = address.answer, _of_the_tab(address.answer, case)
        self.tax_url = links.page_url("tax", self.query)
        if case.cache == "cold":
            replaced = (*CASE_FIELDS, "metric", "cold_share")
            self.tax_url = links.url_without("tax", self.query, replaced, cache="cold")

    @property
    def version(self) -> object:
        return self.whole and self.whole.version

    def context(self, version: str) -> dict[str, Any]:
        return {
            "results": fragment("compare/results.html", version, self._results),
            "case": self.case,
            "nav_urls": links.nav_urls(self.query)
            | {"front": links.page_url("front", self.query), "tax": self.tax_url},
        }

    def _results(self) -> dict[str, Any]:
        results, case, timings, answer = self.results, self.case, self.timings, self.answer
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
            "answer": answer,
            "tax_table": answer and TaxTable(answer.taxes),
            "tax_headline": answer and tax_headline(answer.taxes),
            "csv_url": self.whole and links.tax_csv_url(self.whole, of_halves=answer is not self.whole),
            "tax_url": self.tax_url,
        }


def _of_the_tab(answer: Answer | None, case: Case) -> Answer | None:
    """Only the tabs of one sandbox at a time have a tax."""
    if not answer or not case.kind.tax_basis or case.kind.load:
        return None
    return answer.halves.get(case.cache) if case.cache == "cold" or shows_halves(answer) else answer


urlpatterns = [path("compare/", compare, name="compare")]
