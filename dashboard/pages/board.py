"""What the front page and the compare page share: the choice of results, and following a run as it goes."""

from collections.abc import Callable
from typing import Any, Protocol

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django_htmx.http import reselect, retarget

from dashboard.pages.choice_form import ChoiceForm
from dashboard.pages.workload_form import WorkloadForm
from dashboard.presentation import links
from measurements.jobs.models import Job
from measurements.models import Backend, Run
from measurements.samples import Case
from measurements.selection.cases import CASE_FIELDS


class View(Protocol):
    """Making one loads every summary that it shows. All that is slow waits for `context`."""

    @property
    def version(self) -> object:
        """All that it shows besides the results."""

    def context(self, version: str) -> dict[str, Any]: ...


def board_page(
    request: HttpRequest, page: str, make_view: Callable[[ChoiceForm, Case, WorkloadForm], View]
) -> HttpResponse:
    form = ChoiceForm(request.GET, page)
    form.is_valid()
    results, query = form.results, form.query
    view = make_view(form, form.case, _workload(request, query)) if form.case else None
    active = _active_run(form)
    version = results.version(page, view and view.version, bool(active))
    context: dict[str, Any] = {
        "active": active,
        "poll_url": links.page_url(page, request.GET, [*form.fields, *links.KEPT], seen=version),
        "is_shown": active in results.runs,
    }
    is_poll = "HX-Request" in request.headers and "seen" in query
    if is_poll and query["seen"] == version:
        return render(request, "board/progress.html", context)

    participants = [each.participant for each in results.backends]
    context |= {
        "form": form,
        "carried": links.hidden_fields(
            query, (*links.PROFILE, *links.FLEET, *((*CASE_FIELDS, "metric") if view else ()))
        ),
        "scenarios": links.scenario_links(query, results.cases, form.case),
        "nav_urls": links.nav_urls(query),
        "unable": [participant for participant in participants if participant.problem],
        **(view.context(version) if view else {}),
    }
    if not (form.errors or any(query.get(name) for name in links.SOURCE)):
        absent = Backend.objects.filter(trusted=True).exclude(name__in=results.all_names)
        context["unable"] += absent.exclude(problem="")
    response = render(request, f"{page}/page.html", context)
    return reselect(retarget(response, "#view"), "#view") if is_poll else response


def _workload(request: HttpRequest, query: QueryDict) -> WorkloadForm:
    """As it was chosen in the calculator, which is where a wrong value is refused."""
    jobs = Job.objects.seen_by(request.user)
    if not (form := WorkloadForm(query, jobs)).is_valid():
        (form := WorkloadForm(QueryDict(), jobs)).is_valid()
    return form


def _active_run(form: ChoiceForm) -> Run | None:
    """The one whose progress the page follows: a shown one, or without a choice of runs, any."""
    shown = [run for run in form.results.runs if run.is_active]
    if shown or form.query.get("run") or form.query.get("board"):
        return next(iter(shown), None)
    # "running" sorts after "queued".
    return Run.objects.filter(status__in=Run.ACTIVE).order_by("-status", "created_at").first()
