"""The front page: each backend's environment tax, and then the timings behind it."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_safe

from dashboard.pages.board import board_page
from dashboard.pages.choice_form import ChoiceForm
from dashboard.pages.fragments import fragment
from dashboard.pages.workload_form import WorkloadForm
from dashboard.presentation import links
from dashboard.presentation.tax.bars import TaxBars
from dashboard.presentation.tax.headline import tax_headline
from dashboard.presentation.tax.mechanisms import mechanism_lines
from dashboard.presentation.timings.tables import Timings
from measurements.samples import Case
from measurements.selection.basis import basis_with_cold
from measurements.selection.taxes import warm_and_cold_taxes


@require_safe
def front(request: HttpRequest) -> HttpResponse:
    return board_page(request, "front", _View)


class _View:
    def __init__(self, form: ChoiceForm, case: Case, workload: WorkloadForm) -> None:
        self.results, self.query, self.workload = form.results, form.query, workload
        self.profile = workload.workload.profile
        self.timings = Timings(self.results, case)
        self.basis = basis_with_cold(self.results)
        self.taxes = warm_and_cold_taxes(self.results, self.basis, self.profile) if self.basis else {}
        self.tax_url = links.page_url("tax", self.query, **links.case_query(self.basis) if self.basis else {})

    @property
    def version(self) -> object:
        """Finding the rest loads their summaries, which then count in the results' version."""
        return self.tax_url, self.profile, [bool(each.of_the_rest) for each in self.taxes.values()]

    def context(self, version: str) -> dict[str, Any]:
        workload = self.workload
        return {
            "results": fragment("front/timings.html", version, self._timings),
            "answer": self.taxes and fragment("front/answer.html", version, self._answer),
            "chart": self.taxes and fragment("front/chart.html", version, self._chart),
            "profile": self.profile,
            "basis": self.basis,
            "job": workload.named_job,
            "profiles": [
                links.Link(
                    each.name,
                    links.page_url("front", self.query, (*links.SOURCE, *links.FLEET), profile=slug),
                    each.profile == self.profile,
                )
                for slug, each in workload.named_profiles.items()
            ],
            "tax_url": self.tax_url,
            "report_url": links.page_url("report", self.query),
            "permalink": links.permalink(
                "front", self.query, self.results, **links.profile_query(self.profile)
            ),
        }

    def _answer(self) -> dict[str, Any]:
        return {"answer": tax_headline(*self.taxes.values())}

    def _chart(self) -> dict[str, Any]:
        first = next(iter(self.taxes.values()))
        return {
            "bars": TaxBars({f"{cache.capitalize()} image": taxes for cache, taxes in self.taxes.items()}),
            "mechanisms": mechanism_lines(self.taxes),
            "differences": self.results.differences(first.case),
            "lacks_cold": "cold" not in self.taxes,
            "csv_url": links.tax_csv_url(first, starts=links.WARM_AND_COLD),
        }

    def _timings(self) -> dict[str, Any]:
        return {
            "timings": self.timings,
            "case": self.timings.case,
            "scenarios": links.scenario_links(self.query, self.results.cases, None),
        }


urlpatterns = [path("", front, name="front")]
