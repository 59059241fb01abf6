"""Submitting a backend, and the private pages where its submitter follows, corrects or withdraws it."""

from collections.abc import Callable
from functools import wraps
from http import HTTPStatus
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.text import capfirst
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from dashboard.pages.run_results import failure_causes
from dashboard.pages.submit_form import SubmissionForm
from dashboard.presentation.backends.drivers import describe_driver, installed_drivers
from dashboard.presentation.backends.option_labels import option_labels
from dashboard.presentation.links import case_query
from dashboard.rate_limits import SUBMISSIONS, TooOften, client_address
from dashboard.repeated_forms import stored_once
from measurements.errors import InputError
from measurements.models import Run, Series, Submission, Worker
from measurements.recorded.leaks import leak_note
from workers.submissions import decisions
from workers.submissions.proposals import may_submit

DEFAULT_DRIVER = "e2b"
CAUSES_SHOWN = 3  # the run's page has the rest


def _is_staff(request: HttpRequest) -> bool:
    return request.user.has_perm("measurements.add_backend")


def _spend(request: HttpRequest) -> None:
    if not _is_staff(request):
        SUBMISSIONS.spend(client_address(request))


def _private(view: Callable[[HttpRequest, Submission, str], HttpResponse]) -> Callable[..., HttpResponse]:
    """The address is the only credential, so no cache, search engine or Referer may keep it."""

    @never_cache
    @wraps(view)
    def guarded(request: HttpRequest, secret: str) -> HttpResponse:
        submission = decisions.find_submission(secret)
        if submission is None:
            raise Http404
        response = view(request, submission, secret)
        # With "no-referrer" a browser would send no Origin either, and forms would fail the CSRF check.
        response["Referrer-Policy"] = "strict-origin"
        response["X-Robots-Tag"] = "noindex"
        return response

    return guarded


@sensitive_post_parameters()
@stored_once
def submit(request: HttpRequest) -> HttpResponse:
    return _form_page(request, None, lambda form: decisions.submit(form.proposal, _is_staff(request)))


@sensitive_post_parameters()
@_private
@stored_once
def correct(request: HttpRequest, submission: Submission, secret: str) -> HttpResponse:
    def save(form: SubmissionForm) -> str:
        decisions.correct(submission, form.proposal, _is_staff(request), form.forgets_secrets)
        messages.success(request, "Saved.")
        return secret

    if submission.status == Submission.Status.WITHDRAWN:
        return redirect("submission", secret)
    return _form_page(request, submission, save)


def _form_page(
    request: HttpRequest, submission: Submission | None, save: Callable[[SubmissionForm], str]
) -> HttpResponse:
    drivers = [name for name, each in installed_drivers().items() if may_submit(each, _is_staff(request))]
    usual = submission.driver if submission and submission.driver in drivers else DEFAULT_DRIVER
    driver = request.GET.get("driver", usual)
    if driver not in drivers:
        raise Http404
    form = SubmissionForm(request.POST if request.method == "POST" else None, driver, submission)
    status, headers = HTTPStatus.OK, {}
    if form.is_valid():
        try:
            _spend(request)
            return redirect("submission", save(form))
        except InputError as error:
            form.add_error(None, str(error))
        except TooOften as refusal:
            form.add_error(None, str(refusal))
            status, headers = HTTPStatus.TOO_MANY_REQUESTS, refusal.headers
    context = {"form": form, "submission": submission, "drivers": drivers, "about": describe_driver(driver)}
    return HttpResponse(render(request, "submit/form.html", context).content, status=status, headers=headers)


@_private
def status_page(request: HttpRequest, submission: Submission, secret: str) -> HttpResponse:
    run, labels = submission.run, option_labels(submission.driver)
    has_ended = submission.status == Submission.Status.PASSED and not submission.is_busy
    context = {
        "submission": submission,
        "secret": secret,
        "options": [(labels.get(name, name), value) for name, value in submission.options.items()],
        "link": request.build_absolute_uri(request.path),
        "run": run,
        "can_try_again": submission.can_try_again(_is_staff(request)),
        "no_worker": submission.is_busy and not Worker.objects.alive().exists(),
        **(_outcome(run) if run and has_ended else {}),
    }
    return render(request, "submit/status.html", context)


def _leaks(run: Run | None) -> list[str]:
    return [note for each in run.participants.all() if (note := leak_note(each.facts))] if run else []


def _outcome(run: Run) -> dict[str, Any]:
    participants = list(run.participants.all())
    causes, failed = failure_causes(participants)
    series = Series.for_reading().filter(participant__run=run)
    measured = next((each.case for each in series if each.outcome == Series.Outcome.SUCCEEDED), None)
    return {
        "compare_url": measured and reverse("compare", query=case_query(measured)),
        "problem": next((each.problem for each in participants if each.problem), run.error),
        "trials": sum(each.summary.trials for each in series if each.summary),
        "failed": failed,
        "leaks": _leaks(run),
        "causes": causes[:CAUSES_SHOWN],
        "unsupported": [each for each in series if each.unsupported],
    }


@require_POST
@_private
def try_again(request: HttpRequest, submission: Submission, secret: str) -> HttpResponse:
    try:
        _spend(request)
        decisions.try_again(submission, _is_staff(request))
    except (InputError, TooOften) as refusal:
        messages.error(request, capfirst(str(refusal)))
    return redirect("submission", secret)


@require_POST
@_private
def withdraw(request: HttpRequest, submission: Submission, secret: str) -> HttpResponse:
    leaks = _leaks(submission.run)
    try:
        decisions.withdraw(submission)
        for leak in leaks:
            messages.warning(request, f"When its run ended, {leak}. Please remove any that remain yourself.")
    except InputError as refusal:
        messages.error(request, str(refusal))
    return redirect("submission", secret)


urlpatterns = [
    path("submit/", submit, name="submit"),
    path("submit/<slug:secret>/", status_page, name="submission"),
    path("submit/<slug:secret>/correct/", correct, name="correct-submission"),
    path("submit/<slug:secret>/try-again/", try_again, name="retry-submission"),
    path("submit/<slug:secret>/withdraw/", withdraw, name="withdraw-submission"),
]
