"""The two CSV downloads."""

from collections.abc import Callable, Iterator

from django.http import HttpRequest, HttpResponseBadRequest, HttpResponseBase, StreamingHttpResponse
from django.urls import path
from django.views.decorators.http import require_safe

from measurements.errors import InputError
from measurements.formats.cells import BYTE_ORDER_MARK
from measurements.formats.samples_export import samples_csv
from measurements.formats.scope import Scope
from measurements.formats.summary_export import summary_csv

# The web server gives what lies under it a thread apart from the pages'.
FOLDER = "export"

Writer = Callable[[Scope], Iterator[bytes]]


@require_safe
def download(request: HttpRequest, name: str, write: Writer) -> HttpResponseBase:
    try:
        scope = Scope.parse(dict(request.GET.lists()))
    except InputError as error:
        return HttpResponseBadRequest(f"{error}\n", content_type="text/plain; charset=utf-8")
    # A note inside the file would break the programs that read it.
    if write is samples_csv and (pruned := scope.pruned_runs()):
        name += f"-without-{pruned}-pruned-runs"
    return csv_response(request, name, write(scope))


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
]
