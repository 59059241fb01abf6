"""Two jobs side by side."""

from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from dashboard.charts.phases import mean_rollout_chart, pace_chart
from dashboard.presentation.jobs.comparison import comparison_headline, comparison_remarks, comparison_table
from measurements.answers.job_comparison import JobComparison
from measurements.jobs.models import Job


class ComparisonForm(forms.Form):
    def __init__(self, jobs: QuerySet[Job], query: QueryDict | None = None) -> None:
        super().__init__(query)
        for name in ("before", "after"):
            messages = dict.fromkeys(("invalid_choice", "required"), "Choose one of these jobs.")
            self.fields[name] = forms.ModelChoiceField(jobs.defer(None).only("name"), error_messages=messages)


@require_safe
@never_cache
def compare_jobs(request: HttpRequest) -> HttpResponse:
    form = ComparisonForm(Job.objects.seen_by(request.user), request.GET or None)
    context: dict[str, Any] = {"comparison": form}
    if form.is_valid():
        both = form.cleaned_data["before"], form.cleaned_data["after"]
        compared = JobComparison(*both)
        context |= {
            "jobs": both,
            "headline": comparison_headline(compared),
            "remarks": list(comparison_remarks(compared)),
            "table": comparison_table(compared),
            "pace_chart": compared.pace and pace_chart(compared.measure, compared.pace),
            "chart": compared.times and mean_rollout_chart(compared.times),
        }
    return render(request, "jobs/compare.html", context)


urlpatterns = [path("jobs/compare/", compare_jobs, name="compare-jobs")]
