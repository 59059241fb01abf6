"""A job's plan: what to change first, and inputs with which to try any change."""

from collections.abc import Collection
from functools import cached_property
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from dashboard.pages.address import faults_of
from dashboard.pages.job import seen_job
from dashboard.pages.plan_form import CHANGES, STEP, PlanForm
from dashboard.presentation.jobs import plan as words
from dashboard.presentation.jobs.plan_bars import ChangeBars
from dashboard.presentation.jobs.plan_changes import change_notes, interval_text, next_steps, price_text
from dashboard.presentation.jobs.plan_timeline import TimelineExhibit
from dashboard.presentation.links import hidden_fields
from measurements.answers.plan import Plan
from measurements.answers.plan_question import PlanQuestion, label_of
from measurements.errors import InputError
from measurements.jobs.models import Job
from measurements.jobs.schedule.timeline import timelines, typical_step

_ASKED = (*PlanQuestion.model_fields, STEP)


class PlanAddress:
    """What the address asks about the job. A wrong change leaves the rest of the answer as it is."""

    def __init__(self, job: Job, query: QueryDict, offers_backends: bool = False) -> None:
        """Comparing the backends takes time, so only the whole page does."""
        self.job, self.query = job, query
        self.backends: list[str] | None = [] if offers_backends else None
        self.faults: dict[str, str] = {}
        self.asked = self._read()
        """None where any value is wrong."""

    @cached_property
    def unchanged(self) -> Plan | None:
        if self.asked and not self.asked.change:
            return self.asked
        return self._read(without=(*CHANGES, "set"))

    def _read(self, without: Collection[str] = ()) -> Plan | None:
        values = {name: its for name, its in self.query.lists() if name not in without}
        try:
            plan = Plan(self.job, PlanQuestion.parse(values, label_of))
            if self.backends is not None:
                self.backends = list(plan.switches.differences)
        except InputError as error:
            self.faults |= faults_of(error)
            return None
        return plan


@require_safe
@never_cache
def plan_page(request: HttpRequest, job_id: UUID) -> HttpResponse:
    address = PlanAddress(seen_job(request, job_id), request.GET, offers_backends=True)
    # A form sends its blank fields too, and a change that is given as `set` would fill no field.
    if address.asked and ("set" in request.GET or "" in request.GET.values()):
        return redirect(_url(address.job, address.asked.question, **hidden_fields(request.GET, [STEP])))
    context = _of_change(address)
    form, plan = context["form"], address.unchanged
    corrected = hidden_fields(request.GET, [name for name in _ASKED if name not in form.other_faults])
    context |= {
        "carried": hidden_fields(request.GET, [name for name in _ASKED if name not in form.fields]),
        "corrected_url": reverse("job-plan", args=[job_id], query=corrected),
    }
    return render(request, "jobs/plan/page.html", context | (_of_ranking(plan) if plan else {}))


@require_safe
@never_cache
def plan_change(request: HttpRequest, job_id: UUID) -> HttpResponse:
    """The part of that page that answers a changed input. It is quick, since it ranks nothing."""
    address = PlanAddress(seen_job(request, job_id), request.GET)
    return render(request, "jobs/plan/change.html", _of_change(address))


def _url(job: Job, question: PlanQuestion, **more: Any) -> str:
    return reverse("job-plan", args=[job.pk], query=question.chosen() | more)


def _of_ranking(plan: Plan) -> dict[str, Any]:
    job, question = plan.job, plan.question
    advice, has_bars = words.plan_headline(plan), plan.ranking or plan.ceilings
    return {
        "plan": plan,
        "paid": words.paid_headline(plan),
        "paid_notes": words.paid_notes(plan),
        "advice": advice.title,
        # The chart has the assumptions.
        "next_steps": next_steps(plan, plan.first_change) if plan.first_change else advice.details,
        "bars": has_bars and ChangeBars(plan, url_of=lambda it: f"{_url(job, question.with_change(it))}#try"),
        "notes": words.plan_notes(plan),
        "report_url": reverse("report", query={"job": job.pk} | question.chosen()),
    }


def _of_change(address: PlanAddress) -> dict[str, Any]:
    plan, query = address.asked, address.query
    known = plan or address.unchanged or Plan(address.job)
    context: dict[str, Any] = {"job": address.job, "faults": address.faults}
    step = ""
    if (job := known.recorded) and job.fits:
        names = [] if known.clock.is_asynchronous else [each.step for each in known.clock.steps]
        place = typical_step(job.baseline)
        step = names[place] if names else ""
        if (chosen := query.get(STEP, "").strip()) and chosen not in names:
            address.faults[STEP] = _no_such_step(names)
        elif plan and job.has_times:
            runs = [job.baseline, *([plan.tried.simulated] if plan.tried else [])]
            shown = timelines(runs, names.index(chosen) if chosen else place)
            context["timeline"] = TimelineExhibit(shown, chosen or step)
    if plan and plan.has_savings:
        context |= {"has_savings": True} | (_of_tried(plan) if plan.tried else {})
    return context | {"form": PlanForm(query, address.faults, known, step, address.backends)}


def _no_such_step(names: list[str]) -> str:
    if not names:
        return "Only a job with synchronous steps has one to show. Leave this blank."
    return f"The job has no such step. Its steps go from {names[0]} to {names[-1]}."


def _of_tried(plan: Plan) -> dict[str, Any]:
    [outcome] = plan.changes
    return {
        "tried": words.tried_sentence(plan, outcome),
        "interval": outcome.interval and interval_text(outcome),
        "price": price_text(plan, outcome),
        "tried_notes": [*words.plan_notes(plan), *change_notes(plan, outcome)],
        "cleared_url": _url(plan.job, plan.question.with_change(None)),
    }


urlpatterns = [
    path("jobs/<uuid:job_id>/plan/", plan_page, name="job-plan"),
    path("jobs/<uuid:job_id>/plan/change/", plan_change, name="job-plan-change"),
]
