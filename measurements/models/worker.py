from datetime import timedelta

from django.db import models
from django.utils import timezone

from measurements.formats.checks import HOST_NAME_LENGTH
from measurements.models.fields import MessagesField

# A worker reports every few seconds, so this is many missed reports.
SILENCE_MEANS_GONE = timedelta(seconds=45)


class WorkerQuerySet(models.QuerySet["Worker"]):
    def alive(self) -> "WorkerQuerySet":
        return self.filter(stopped=False, seen_at__gte=timezone.now() - SILENCE_MEANS_GONE)


class Worker(models.Model):
    """A host that takes runs, as it last described itself."""

    host = models.CharField(max_length=HOST_NAME_LENGTH, unique=True)
    version = models.CharField(max_length=50)
    problems = MessagesField(default=dict, help_text="By backend: why it cannot run here, or a blank.")
    seen_at = models.DateTimeField(default=timezone.now)
    stopped = models.BooleanField(default=False)

    objects = WorkerQuerySet.as_manager()

    class Meta:
        ordering = ["host"]

    def __str__(self) -> str:
        return self.host

    @property
    def is_alive(self) -> bool:
        return not self.stopped and timezone.now() - self.seen_at <= SILENCE_MEANS_GONE
