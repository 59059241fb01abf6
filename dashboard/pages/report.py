"""The report on a job, or on a workload and some backends, to read here or to download."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from dashboard.pages.address import Address
from dashboard.pages.to_plan import job_asked_about, plan_url
from dashboard.presentation import links
from dashboard.presentation.jobs.plan_report import plan_report
from dashboard.presentation.tax.report import html_report
from measurements.answers import Plan, PlanQuestion
from measurements.errors import InputError
from measurements.jobs.models import Job


@require_safe
def report(request: HttpRequest) -> HttpResponse:
    if job := job_asked_about(request):
        return _of_job(request, job)
    address = Address(request)
    change_url = links.page_url("tax", request.GET, links.ASKED)
    if address.faults:  # the calculator shows each beside its field
        return redirect(change_url)
    answer = address.answer
    pinned = answer and answer.question.pinned(answer.results)
    chosen = (pinned or address.question).chosen()
    toolbar = {"permalink": reverse("report", query=chosen) if pinned else "", "change": change_url}
    return _respond(request, partial(html_report, answer), chosen, toolbar)


def _of_job(request: HttpRequest, job: Job) -> HttpResponse:
    change_url = plan_url(request, job)
    try:
        plan = Plan(job, PlanQuestion.parse(dict(request.GET.lists())).with_change(None))
    except InputError:
        return redirect(change_url)
    chosen = {"job": job.pk} | plan.question.chosen()
    return _respond(request, partial(plan_report, plan), chosen, {"change": change_url})


def _respond(
    request: HttpRequest, write: Callable[..., str], chosen: dict[str, Any], toolbar: dict[str, str]
) -> HttpResponse:
    if "download" in request.GET:
        disposition = content_disposition_header(as_attachment=True, filename="envtax-report.html")
        return HttpResponse(write(), headers={"Content-Disposition": disposition})
    return HttpResponse(write(toolbar | {"download": reverse("report", query=chosen | {"download": 1})}))


urlpatterns = [path("report/", report, name="report")]
