"""What the admin's index tells staff before they ask."""

from typing import Any

from django import template
from django.contrib import admin
from django.http import HttpRequest

from measurements.models import Schedule, Submission
from workers.runs.schedules import missing_backends

register = template.Library()

# Anybody can submit, so the list could otherwise push the rest of the index off the screen.
SUBMISSIONS_SHOWN = 10


@register.inclusion_tag("admin/waiting.html")
def waiting_for_staff(request: HttpRequest) -> dict[str, Any]:
    pending = _visible(request, Submission).filter(status=Submission.Status.PENDING).order_by("created_at")
    schedules = _visible(request, Schedule).filter(enabled=True)
    return {
        "pending": pending[:SUBMISSIONS_SHOWN],
        "pending_count": pending.count(),
        "left_out": [
            (schedule, name, why)
            for schedule in schedules
            for name, why in missing_backends(schedule.request.get("backends", [])).items()
        ],
    }


def _visible(request: HttpRequest, model: Any) -> Any:
    may_view = admin.site.get_model_admin(model).has_view_permission(request)
    return model.objects.all() if may_view else model.objects.none()
