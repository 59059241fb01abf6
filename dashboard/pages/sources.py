"""The series behind a figure that rests on more than one, such as a tax with warm and cold starts."""

from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from measurements.errors import InputError
from measurements.formats.scope import Scope

# A saving rests on four, and no figure on more.
MOST_SERIES = 10


@require_safe
def sources(request: HttpRequest) -> HttpResponse:
    ids = request.GET.get("series", "")
    try:
        scope = Scope.parse({"series": [ids or "0"]})
    except InputError as error:
        raise BadRequest(str(error)) from None
    found = list(scope.series.select_related("participant__run")[: MOST_SERIES + 1])
    if not found or len(found) > MOST_SERIES:
        raise Http404("no figure rests on these series")
    return render(request, "tax/sources.html", {"all_series": found, "ids": ids})


urlpatterns = [path("samples/", sources, name="sources")]
