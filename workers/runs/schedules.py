"""Turns schedules that are due into queued runs."""

from collections.abc import Sequence
from datetime import datetime

from django.db import transaction
from django.utils import timezone
from pydantic import ValidationError

from measurements.errors import InputError
from measurements.models import Backend, Run, Submission
from measurements.models.schedule import Schedule
from workers.runs.requests import RunRequest, create_run


def queue_due_runs() -> list[Run]:
    """Safe to call from several processes at once. The caller tells the workers."""
    now = timezone.now()
    due = list(Schedule.objects.filter(enabled=True, next_at__lte=now).order_by("next_at"))
    return [run for schedule in due if (run := _take_turn(schedule, now))]


def missing_backends(names: Sequence[str]) -> dict[str, str]:
    """Those of a schedule's backends that do not exist now, each with a phrase that says why."""
    present = set(Backend.objects.filter(name__in=names).values_list("name", flat=True))
    pending = Submission.objects.filter(status=Submission.Status.PENDING, approved_name__in=names)
    corrected = set(pending.values_list("approved_name", flat=True))
    return {
        name: "is waiting for approval" if name in corrected else "no longer exists"
        for name in names
        if name not in present
    }


@transaction.atomic
def _take_turn(schedule: Schedule, now: datetime) -> Run | None:
    row = Schedule.objects.filter(pk=schedule.pk)
    if not row.filter(enabled=True, next_at=schedule.next_at).update(next_at=schedule.turn_after(now)):
        return None
    if (last := schedule.last_run) and last.is_active:
        row.update(problem=f"run {last} was still {last.status}")
        return None
    try:
        run, left_out = _queue_what_exists(RunRequest.model_validate(schedule.request), schedule.host)
    except ValidationError as error:
        row.update(problem=str(InputError.from_validation("its request", error)))
    except InputError as error:
        row.update(problem=str(error))
    else:
        row.update(last_run=run, problem=left_out)
        return run
    return None


def _queue_what_exists(request: RunRequest, host: str) -> tuple[Run, str]:
    """Also returns what was left out. A submitter can take a backend away, which must not stop the others."""
    missing = missing_backends(request.backends)
    left_out = "; ".join(f"{name!r} was left out, because it {why}" for name, why in missing.items())
    present = [name for name in request.backends if name not in missing]
    if missing and not present:
        raise InputError(left_out)
    return create_run(request.model_copy(update={"backends": present}), host), left_out
