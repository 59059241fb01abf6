"""The series behind a figure that rests on more than one, such as a tax with warm and cold starts."""

from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_safe

from measurements.errors import InputError
from measurements.formats.scope import Scope

# No figure rests on more than four.
MOST_SERIES = 10


@require_safe
def sources(request: HttpRequest) -> HttpResponse:
    if not (ids := request.GET.get("series")):
        return redirect("runs")
    try:
        scope = Scope.parse({"series": [ids]})
    except InputError as error:
        raise BadRequest(str(error)) from None
    found = list(scope.series.select_related("participant__run")[: MOST_SERIES + 1])
    if not found or len(found) > MOST_SERIES:
        raise Http404("no figure rests on these series")
    is_pruned = any(series.participant.run.pruned_at for series in found)
    return render(request, "tax/sources.html", {"all_series": found, "ids": ids, "is_pruned": is_pruned})


urlpatterns = [path("samples/", sources, name="sources")]
