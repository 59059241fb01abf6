import uuid
from datetime import datetime

from django.db import models
from django.utils import timezone

from measurements.conditions import Conditions
from measurements.models.prefixes import PrefixQuerySet
from measurements.samples import Origin, Section


class RunQuerySet(PrefixQuerySet["Run"]):
    pass


class Run(models.Model):
    """One suite executed on one host against one or more backends, or a file's worth of results."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        FINISHED = "finished"
        FAILED = "failed"
        CANCELLED = "cancelled"
        INTERRUPTED = "interrupted"

    ACTIVE = (Status.QUEUED, Status.RUNNING)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    origin = models.CharField(
        max_length=10, choices=[(each.value, each.value) for each in Origin], default=Origin.MEASURED.value
    )
    status = models.CharField(max_length=12, choices=Status, default=Status.QUEUED, db_index=True)
    error = models.TextField(blank=True, help_text="Why it did not finish.")
    request = models.JSONField(
        default=dict, blank=True, help_text="The backends, suite and options requested."
    )
    recorded_conditions = models.JSONField(default=dict, blank=True)
    credit = models.TextField(blank=True, help_text="Who made an uploaded or imported run.")

    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)
    pruned_at = models.DateTimeField(null=True, blank=True, help_text="When its raw samples were deleted.")

    host = models.CharField(
        max_length=255, blank=True, help_text="The host that must run it, or that ran it."
    )
    installation = models.CharField(
        max_length=16, blank=True, help_text="The ID of the data folder that ran it."
    )
    needs_sweep = models.BooleanField(default=False, help_text="Some of its sandboxes may still exist.")
    heartbeat_at = models.DateTimeField(null=True, blank=True)
    cancel_requested = models.BooleanField(default=False)
    activity = models.CharField(max_length=300, blank=True, help_text="What it is doing now.")
    rounds_done = models.PositiveIntegerField(default=0)
    rounds_planned = models.PositiveIntegerField(default=0)

    objects = RunQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at"]
        indexes = [models.Index(fields=["created_at", "id"], name="runs_by_date")]
        constraints = [
            models.UniqueConstraint(
                fields=["host"],
                condition=models.Q(status="running") & ~models.Q(installation=""),
                name="one_run_at_a_time_on_a_host",
            )
        ]

    def __str__(self) -> str:
        return self.short_id

    @property
    def short_id(self) -> str:
        return self.id.hex[:8]

    @property
    def is_active(self) -> bool:
        return self.status in self.ACTIVE

    @property
    def section(self) -> Section:
        return Section.MEASURED if self.origin == Origin.MEASURED else Section.ELSEWHERE

    @property
    def measured_at(self) -> datetime:
        """A run may wait in a queue. One from elsewhere is created with the date that its file gives."""
        return (self.origin == Origin.MEASURED and self.started_at) or self.created_at

    @property
    def conditions(self) -> Conditions:
        return Conditions.model_validate(self.recorded_conditions)
