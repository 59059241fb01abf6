"""Turns schedules that are due into queued runs."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone
from pydantic import ValidationError

from measurements.errors import InputError
from measurements.models import Run
from measurements.models.schedule import Schedule
from workers.runs.requests import RunRequest, create_run


def queue_due_runs() -> list[Run]:
    """Safe to call from several processes at once. The caller tells the workers."""
    now = timezone.now()
    due = list(Schedule.objects.filter(enabled=True, next_at__lte=now).order_by("next_at"))
    return [run for schedule in due if (run := _take_turn(schedule, now))]


@transaction.atomic
def _take_turn(schedule: Schedule, now: datetime) -> Run | None:
    row = Schedule.objects.filter(pk=schedule.pk)
    if not row.filter(enabled=True, next_at=schedule.next_at).update(next_at=schedule.turn_after(now)):
        return None
    if (last := schedule.last_run) and last.is_active:
        row.update(problem=f"run {last} was still {last.status}")
        return None
    try:
        run = create_run(RunRequest.model_validate(schedule.request), schedule.host)
    except ValidationError as error:
        row.update(problem=str(InputError.from_validation("its request", error)))
    except InputError as error:
        row.update(problem=str(error))
    else:
        row.update(last_run=run, problem="")
        return run
    return None
