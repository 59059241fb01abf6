"""The CSV downloads: samples, their summary and the tax."""

from collections.abc import Callable, Iterator

from django.http import HttpRequest, HttpResponseBadRequest, HttpResponseBase, StreamingHttpResponse
from django.urls import path
from django.views.decorators.http import require_safe

from dashboard.presentation.jobs.plan_tax_figures import tax_rows
from dashboard.presentation.links import WARM_AND_COLD
from dashboard.presentation.tax.spreadsheet import csv_lines, halves_csv, tax_csv
from measurements.answers import NothingMeasured, Question, ask, plan_asked
from measurements.errors import InputError
from measurements.formats.cells import BYTE_ORDER_MARK
from measurements.formats.samples_export import samples_csv
from measurements.formats.scope import Scope
from measurements.formats.summary_export import summary_csv
from measurements.jobs.models import Job

# The web server gives what lies under it a thread apart from the pages'.
FOLDER = "export"

Writer = Callable[[Scope], Iterator[bytes]]


@require_safe
def download(request: HttpRequest, name: str, write: Writer) -> HttpResponseBase:
    try:
        scope = Scope.parse(dict(request.GET.lists()))
    except InputError as error:
        return _refusal(str(error))
    # A note inside the file would break the programs that read it.
    if write is samples_csv and (pruned := scope.pruned_runs()):
        name += f"-without-{pruned}-pruned-runs"
    return csv_response(request, name, write(scope))


@require_safe
def download_tax(request: HttpRequest) -> HttpResponseBase:
    """It takes the calculator's parameters."""
    try:
        question, jobs = Question.parse(dict(request.GET.lists())), Job.objects.seen_by(request.user)
        starts = request.GET.get("starts", "")
        stated = {"slots": request.GET.get("slots"), "starts": starts.removeprefix(WARM_AND_COLD)}
        if plan := plan_asked(question, jobs, str, **stated):
            return csv_response(request, "tax", csv_lines(tax_rows(plan)))
        if starts not in ("", WARM_AND_COLD):
            raise InputError(f"starts must be {WARM_AND_COLD}, or be left out")
        answer = ask(question, jobs)
    except NothingMeasured:
        return csv_response(request, "tax", csv_lines([]))
    except InputError as error:
        return _refusal(str(error))
    return csv_response(request, "tax", halves_csv(answer.halves.values()) if starts else tax_csv(answer))


def _refusal(text: str) -> HttpResponseBase:
    return HttpResponseBadRequest(f"{text}\n", content_type="text/plain; charset=utf-8")


def csv_response(request: HttpRequest, name: str, chunks: Iterator[bytes]) -> HttpResponseBase:
    return StreamingHttpResponse(
        _for_spreadsheets(chunks) if request.method == "GET" else (),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="envtax-{name}.csv"'},
    )


def _for_spreadsheets(chunks: Iterator[bytes]) -> Iterator[bytes]:
    yield BYTE_ORDER_MARK
    yield from chunks


urlpatterns = [
    path(f"{FOLDER}/{name}.csv", download, {"name": name, "write": write}, name=f"export-{name}")
    for name, write in (("samples", samples_csv), ("summary", summary_csv))
] + [path(f"{FOLDER}/tax.csv", download_tax, name="export-tax")]
