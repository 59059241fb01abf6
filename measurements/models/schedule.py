from datetime import datetime, timedelta

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from measurements.models.run import Run

LONGEST_INTERVAL_MINUTES = 366 * 24 * 60  # a year; also keeps the next time within what a date can hold


class Schedule(models.Model):
    """A run that is asked for again and again."""

    name = models.CharField(max_length=100, unique=True)
    request = models.JSONField(
        default=dict, editable=False, help_text="The request for each run that it queues."
    )
    host = models.CharField(max_length=255, blank=True, help_text="Leave this blank to run on any host.")
    every_minutes = models.PositiveIntegerField(
        "minutes between runs",
        default=60,
        validators=[MinValueValidator(1), MaxValueValidator(LONGEST_INTERVAL_MINUTES)],
    )
    next_at = models.DateTimeField("next run", default=timezone.now, help_text="In UTC.")
    enabled = models.BooleanField(default=True)
    last_run = models.ForeignKey(Run, models.SET_NULL, null=True, editable=False, related_name="+")
    problem = models.TextField(
        blank=True,
        editable=False,
        help_text="Why it queued no run, or left out a backend, when it was last due.",
    )

    class Meta:
        ordering = ["name"]
        constraints = [
            models.CheckConstraint(name="schedule_has_an_interval", condition=models.Q(every_minutes__gte=1))
        ]

    def __str__(self) -> str:
        return self.name

    def turn_after(self, now: datetime) -> datetime:
        """Keeps to the schedule's rhythm, and passes over every turn that was missed."""
        interval = timedelta(minutes=self.every_minutes)
        return self.next_at + ((now - self.next_at) // interval + 1) * interval
