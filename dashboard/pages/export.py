"""The CSV downloads: samples, their summary and the tax."""

from collections.abc import Callable, Iterator

from django.http import HttpRequest, HttpResponseBadRequest, HttpResponseBase, StreamingHttpResponse
from django.urls import path
from django.views.decorators.http import require_safe

from dashboard.pages.calculation import Calculation
from dashboard.presentation.links import WARM_AND_COLD
from dashboard.presentation.tax.spreadsheet import rows_of, rows_of_bars, tax_csv
from measurements.errors import InputError
from measurements.formats.cells import BYTE_ORDER_MARK
from measurements.formats.samples_export import samples_csv
from measurements.formats.scope import Scope
from measurements.formats.summary_export import summary_csv
from measurements.selection.taxes import warm_and_cold_taxes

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
    calculation = Calculation(request)
    if errors := calculation.errors:
        return _refusal("\n".join(errors))
    if (starts := request.GET.get("starts", "")) not in ("", WARM_AND_COLD):
        return _refusal(f"starts: Leave it out, or give {WARM_AND_COLD}.")
    rows = []
    if (taxes := calculation.taxes) and starts:
        rows = list(rows_of_bars(warm_and_cold_taxes(taxes.results, taxes.case, taxes.asked).values()))
    elif decision := calculation.decision(with_defaults=False):
        rows = list(rows_of(decision))
    return csv_response(request, "tax", tax_csv(rows))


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
