"""The report for a workload and some backends, to read here or to download."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from dashboard.pages.address import Address
from dashboard.presentation import links
from dashboard.presentation.tax.report import html_report


@require_safe
def report(request: HttpRequest) -> HttpResponse:
    address = Address(request)
    change_url = links.page_url("tax", request.GET, links.ASKED)
    if address.faults:  # the calculator shows each beside its field
        return redirect(change_url)
    answer = address.answer
    job = answer.job if answer else address.question.named_job(address.jobs)
    if "download" in request.GET:
        disposition = content_disposition_header(as_attachment=True, filename="envtax-report.html")
        return HttpResponse(html_report(answer, job), headers={"Content-Disposition": disposition})
    pinned = answer and answer.question.pinned(answer.results)
    chosen = (pinned or address.question).chosen()
    toolbar = {
        "download": reverse("report", query=chosen | {"download": 1}),
        "permalink": reverse("report", query=chosen) if pinned else "",
        "change": change_url,
    }
    return HttpResponse(html_report(answer, job, toolbar))


urlpatterns = [path("report/", report, name="report")]
