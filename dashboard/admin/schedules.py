from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from dashboard.pages.run_form import RunForm, backend_choices, host_choices
from measurements.models.schedule import Schedule
from workers.runs.schedules import missing_backends

TIMING = ["name", "every_minutes", "next_at", "enabled"]


class ScheduleForm(RunForm, forms.ModelForm[Schedule]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial = {**self.instance.request, **self.initial}
        # Without a box of its own, a backend that is away for now would be dropped by any save.
        missing = missing_backends(self.instance.request.get("backends", []))
        if isinstance(field := self.fields.get("backends"), forms.MultipleChoiceField):
            away = [(name, f"{name} ({why})") for name, why in missing.items()]
            field.choices = [*backend_choices(), *away]
        # Likewise, a host whose worker was forgotten would become "Any host".
        hosts, host = dict(host_choices()), self.instance.host
        if isinstance(field := self.fields.get("host"), forms.ChoiceField) and host not in hosts:
            field.choices = [*hosts.items(), (host, f"{host} (has no worker)")]
        if "next_at" in self.fields:
            # Its hidden copy would go stale, and the history would then record a change that nobody made.
            self.fields["next_at"].show_hidden_initial = False

    def save(self, commit: bool = True) -> Schedule:
        self.instance.request = self.run_request().model_dump()
        self.instance.problem = ""
        return super().save(commit)


@admin.register(Schedule)
class ScheduleAdmin(admin.ModelAdmin[Schedule]):
    form = ScheduleForm
    list_display = [*TIMING, "last_run", "problem"]
    list_select_related = ["last_run"]
    readonly_fields = ["last_run", "problem"]

    def get_fieldsets(self, request: HttpRequest, obj: Schedule | None = None) -> Any:
        may_edit = obj is None or self.has_change_permission(request, obj)
        return [
            (None, {"fields": TIMING}),
            ("The run", {"fields": list(RunForm.base_fields) if may_edit else ["request", "host"]}),
            ("The last time it was due", {"fields": self.readonly_fields}),
        ]
