"""A question about a job has one page, so those about a workload lead there."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from dashboard.presentation.links import hidden_fields
from measurements.answers import PlanQuestion, Question
from measurements.errors import InputError
from measurements.jobs.models import Job

View = Callable[[HttpRequest], HttpResponse]


def job_asked_about(request: HttpRequest) -> Job | None:
    """None for an assumed workload, and for an address with a fault, which its own page shows."""
    with suppress(InputError):
        if (
            request.GET.get("job")
            and (question := Question.parse(dict(request.GET.lists()))).is_about_its_job
        ):
            return question.named_job(Job.objects.seen_by(request.user))
    return None


def plan_url(request: HttpRequest, job: Job) -> str:
    return reverse(
        "job-plan", args=[job.pk], query=hidden_fields(request.GET, [*PlanQuestion.model_fields, "set"])
    )


def leading_to_plan(view: View) -> View:
    @wraps(view)
    def lead(request: HttpRequest) -> HttpResponse:
        # A calculator's button may replace the job.
        job = None if "fill" in request.GET else job_asked_about(request)
        return redirect(plan_url(request, job)) if job else view(request)

    return lead
