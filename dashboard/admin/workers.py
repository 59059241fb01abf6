from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from dashboard.templatetags.envtax import code_spans
from measurements.models import Run, Worker

COLUMNS = ("host", "state", "seen_at", "version", "can_run", "cannot_run")


@admin.register(Worker)
class WorkerAdmin(admin.ModelAdmin[Worker]):
    """Workers describe themselves. Staff can only look, and forget one that is gone."""

    list_display = fields = COLUMNS

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Worker | None = None) -> bool:
        return False

    def state(self, worker: Worker) -> str:
        if not worker.is_alive:
            return "stopped" if worker.stopped else "not responding"
        run = Run.objects.filter(host=worker.host, status=Run.Status.RUNNING).first()
        if run is None:
            return "idle"
        return format_html(
            'measuring <a href="{}">{}</a>: {}', reverse("run", args=[run.pk]), run, run.activity
        )

    def can_run(self, worker: Worker) -> str:
        return ", ".join(backend for backend, problem in worker.problems.items() if not problem)

    def cannot_run(self, worker: Worker) -> str:
        problems = ((name, code_spans(problem)) for name, problem in worker.problems.items() if problem)
        return format_html_join("", "<div>{}: {}</div>", problems)
