from django.http import Http404, HttpRequest, HttpResponse
from django.urls import path, register_converter

from dashboard.pages.backend_names import BackendNameConverter


def pending(request: HttpRequest, **_: object) -> HttpResponse:
    raise Http404


register_converter(BackendNameConverter, "backend_name")
urlpatterns = [
    path("backends/", pending, name="backends"),
    path("backends/<backend_name:name>/", pending, name="backend"),
]
