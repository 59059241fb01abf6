from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from dashboard.pages.run_form import RunForm
from measurements.models.schedule import Schedule

TIMING = ["name", "every_minutes", "next_at", "enabled"]


class ScheduleForm(RunForm, forms.ModelForm[Schedule]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial = {**self.instance.request, **self.initial}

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
            ("Its last turn", {"fields": self.readonly_fields}),
        ]
