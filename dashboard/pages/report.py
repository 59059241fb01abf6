"""The report for a workload and some backends, to read here or to download."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from dashboard.pages.calculation import Calculation
from dashboard.presentation import links
from dashboard.presentation.tax.report import html_report
from measurements.selection.cases import CASE_FIELDS

ASKED = (*links.KEPT, *CASE_FIELDS)


@require_safe
def report(request: HttpRequest) -> HttpResponse:
    calculation = Calculation(request)
    change_url = links.page_url("tax", request.GET, ASKED)
    if calculation.errors:
        return redirect(change_url)
    decision, job = calculation.decision(with_defaults=False), calculation.workload.named_job
    if "download" in request.GET:
        disposition = content_disposition_header(as_attachment=True, filename="envtax-report.html")
        return HttpResponse(html_report(decision, job), headers={"Content-Disposition": disposition})
    toolbar = {"download": links.page_url("report", request.GET, ASKED, download=1), "change": change_url}
    return HttpResponse(html_report(decision, job, toolbar))


urlpatterns = [path("report/", report, name="report")]
