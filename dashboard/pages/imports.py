"""Staff import a file from the browser."""

from http import HTTPStatus

from django import forms
from django.contrib import messages
from django.contrib.admin.views.decorators import staff_member_required
from django.contrib.auth.decorators import permission_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_http_methods

from measurements.errors import InputError
from measurements.formats.checks import MAX_FACT_TEXT
from measurements.formats.files import MAX_JSON_BYTES, ImportOptions, import_file
from measurements.formats.storage import StoredRun
from measurements.formats.text_file import MEGABYTE
from measurements.jobs.logs import is_log
from measurements.jobs.uploads import on_disk
from measurements.samples import METRICS

# The file is stored within the request, which must end before a web server gives up on it.
MAX_UPLOAD_BYTES = 25 * MEGABYTE
A_LOG = "This is the log of a training or evaluation run. Audit it on the Jobs page."


class ImportForm(forms.Form):
    file = forms.FileField(
        help_text=f"Up to {MAX_UPLOAD_BYTES // MEGABYTE} MB of CSV, "
        f"or {MAX_JSON_BYTES // MEGABYTE} MB of JSON."
    )
    credit = forms.CharField(
        required=False,
        max_length=MAX_FACT_TEXT,
        help_text="Who measured these results, if the file does not say.",
    )
    metric = forms.ChoiceField(
        required=False,
        choices=[("", "none"), *((metric, metric) for metric in METRICS)],
        help_text="The metric that hyperfine’s commands measured.",
    )
    backends = forms.CharField(
        required=False,
        label="Backend names",
        widget=forms.Textarea({"rows": 3}),
        help_text="One name per line, in the same order as the commands.",
    )

    def save(self) -> list[StoredRun]:
        data = self.cleaned_data
        names = [name for line in data["backends"].splitlines() if (name := line.strip())]
        fields = {"metric": self["metric"], "backend": self["backends"]}
        options = ImportOptions(data["metric"], names, data["credit"], lambda name: f"“{fields[name].label}”")
        return import_file(data["file"].name, data["file"].file, options)


def is_larger_than(request: HttpRequest, most_bytes: int) -> bool:
    length = request.headers.get("Content-Length", "")
    return length.isdecimal() and int(length) > most_bytes


def too_large(most_bytes: int, command: str) -> str:
    return f"The file is over this page’s limit of {most_bytes // MEGABYTE} MB. Use {command} instead."


# The CSRF check reads the whole body, so it comes after the checks of who sent it and of its size.
@csrf_exempt
@require_http_methods(["GET", "HEAD", "POST"])
@staff_member_required
@permission_required("measurements.add_run", raise_exception=True)
def import_page(request: HttpRequest) -> HttpResponse:
    if is_larger_than(request, MAX_UPLOAD_BYTES):
        messages.error(request, too_large(MAX_UPLOAD_BYTES, "envtax import"))
        return _show(request, ImportForm(), HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    return _import(request) if request.method == "POST" else _show(request, ImportForm())


@csrf_protect
def _import(request: HttpRequest) -> HttpResponse:
    form = ImportForm(request.POST, request.FILES)
    if not form.is_valid():
        return _show(request, form)
    try:
        results = form.save()
    except InputError as error:
        file = form.cleaned_data["file"]
        file.seek(0)
        with on_disk(file.name, file) as copy:
            form.add_error("file", A_LOG if is_log(copy) else str(error))
        return _show(request, form)
    new = sum(stored.is_new for stored in results)
    if len(results) > 1:
        old = " The others were already stored." if new < len(results) else ""
        messages.success(request, f"Imported {new} of the file’s {len(results)} runs.{old}")
        return redirect("runs")
    if new:
        messages.success(request, "The file was imported.")
    else:
        messages.info(request, "This run was already stored, so nothing was imported.")
    return redirect("run", results[0].run.id)


def _show(request: HttpRequest, form: ImportForm, status: int = HTTPStatus.OK) -> HttpResponse:
    return render(request, "imports/form.html", {"form": form}, status=status)


urlpatterns = [path("import/", import_page, name="import")]
