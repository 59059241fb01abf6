"""A job's page, one of its rollouts, two jobs side by side, and its downloads."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from dashboard.charts.phases import in_flight_chart, mean_rollout_chart, timeline_chart
from dashboard.pages import export
from dashboard.pages.paging import PagedForm
from dashboard.presentation.jobs import audit as jobs
from dashboard.presentation.jobs import comparison as job_comparison
from dashboard.presentation.jobs.notices import WHAT_IS_PUBLISHED
from dashboard.presentation.jobs.replays import REPLAY_CAVEAT, replay_sentences, replay_table
from measurements.jobs.export import WRITERS
from measurements.jobs.models import SEE_PRIVATE, Job, Replay, StoredRollout, as_rollouts
from measurements.jobs.replays import replay_results
from measurements.jobs.rollout import PHASES, Rollout, Span, is_date, taxed_seconds
from measurements.selection.runs import results_of_run

# As many rows as fit one screen and can still be told apart.
ROLLOUTS_A_PAGE = 40
SPANS_A_PAGE = 300
REPLAYS_SHOWN = 5
_ORDERS = {"start": ("started", "id"), "slowest": ("-taxed_seconds", "-id")}


def _job(request: HttpRequest, job_id: UUID) -> Job:
    """An unpublished job is not found, so that a visitor cannot even tell that it exists."""
    return get_object_or_404(Job.objects.seen_by(request.user), pk=job_id)


@require_safe
@never_cache
def job_page(request: HttpRequest, job_id: UUID) -> HttpResponse:
    job = _job(request, job_id)
    audit, form = job.audit, PagedForm(request.GET, order=_ORDERS)
    order = form.chosen("order", "start")
    # Counting off IDs needs only the index, so the last page is nearly as quick as the first.
    page = form.page_of(job.rollouts.order_by(*_ORDERS[order]).values_list("pk", flat=True), ROLLOUTS_A_PAGE)
    rollouts = list(as_rollouts(StoredRollout.objects.filter(pk__in=list(page)).order_by(*_ORDERS[order])))
    is_private_shown = request.user.has_perm(SEE_PRIVATE)
    context = {
        "job": job,
        "audit": audit,
        "is_private_shown": is_private_shown,
        "example_note": jobs.EXAMPLE_NOTE,
        "what_is_published": WHAT_IS_PUBLISHED,
        "size": jobs.size_of(audit),
        "began": _date(audit.started),
        "headline": jobs.headline(audit),
        "remarks": list(jobs.remarks(job)),
        "phases": jobs.phase_table(audit),
        "meanings": PHASES,
        "backends": jobs.backend_table(audit),
        "tasks": jobs.task_table(audit),
        "commands": jobs.command_table(audit) if is_private_shown else None,
        "unrecorded": jobs.unrecorded(audit),
        "replays": [_replay(each) for each in job.measured_replays()[:REPLAYS_SHOWN]],
        "replay_caveat": REPLAY_CAVEAT,
        "form": form,
        "order": order,
        "page": page,
        "rows": [(each, taxed_seconds(each.seconds())) for each in rollouts],
        "has_failures": any(each.failure for each in rollouts),
        "timeline": timeline_chart(rollouts, audit.started if order == "start" else None)
        if audit.seconds
        else None,
        "in_flight": in_flight_chart(audit.in_flight) if audit.in_flight else None,
    }
    return render(request, "jobs/job.html", context)


def _date(seconds: float | None) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds and is_date(seconds) else None


def _replay(replay: Replay) -> dict[str, Any]:
    replayed, results = replay_results(replay), results_of_run(replay.run)
    return {
        "run": replay.run,
        "speed": max((case.speed for case in results.cases), default=1),
        "table": replay_table(replay.run, replayed),
        "sentences": replay_sentences(replayed),
    }


@require_safe
@never_cache
def rollout_page(request: HttpRequest, job_id: UUID, key: str) -> HttpResponse:
    job, form = _job(request, job_id), PagedForm(request.GET)
    if (rollout := next(as_rollouts(job.rollouts.filter(key=key)), None)) is None:
        raise Http404
    context = {
        "job": job,
        "rollout": rollout,
        "is_private_shown": request.user.has_perm(SEE_PRIVATE),
        "began": _date(rollout.started),
        "timeline": timeline_chart([rollout], None) if rollout.seconds() else None,
        "form": form,
        "page": form.page_of(list(_span_rows(rollout)), SPANS_A_PAGE),
    }
    return render(request, "jobs/rollout.html", context)


def _span_rows(rollout: Rollout) -> Iterator[tuple[int | None, float, Span]]:
    """Each span after the turn that it begins and its offset, without the slivers of unknown time."""
    turn, offset = 0, 0.0
    for span in rollout.spans:
        begins_turn = span.phase == "model" and bool(rollout.turns) and not rollout.step
        turn += begins_turn
        if span.phase != "unknown" or (span.seconds or 0) >= 0.005:
            yield turn if begins_turn else None, offset, span
        offset += span.seconds or 0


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
        before, after = (each.audit for each in both)
        context |= {
            "jobs": both,
            "headline": job_comparison.comparison_headline(before, after),
            "remarks": list(job_comparison.comparison_remarks(before, after)),
            "table": job_comparison.comparison_table(before, after),
            "chart": mean_rollout_chart([("before", before.mean_seconds), ("after", after.mean_seconds)]),
        }
    return render(request, "jobs/compare.html", context)


@require_safe
@never_cache
def download(request: HttpRequest, job_id: UUID, name: str) -> HttpResponseBase:
    job = _job(request, job_id)
    chunks = WRITERS[name](job, request.user.has_perm(SEE_PRIVATE))
    return export.csv_response(request, f"job-{job.short_id}-{name}", chunks)


urlpatterns = [
    path("jobs/compare/", compare_jobs, name="compare-jobs"),
    path("jobs/<uuid:job_id>/", job_page, name="job"),
    path("jobs/<uuid:job_id>/rollouts/<slug:key>/", rollout_page, name="rollout"),
    *(
        path(
            f"{export.FOLDER}/jobs/<uuid:job_id>/{name}.csv",
            download,
            {"name": name},
            name=f"export-job-{name}",
        )
        for name in WRITERS
    ),
]
