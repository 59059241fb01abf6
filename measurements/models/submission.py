from django.db import models

from measurements.models.backend import NAME_LENGTH, Backend
from measurements.models.fields import MessageField, MessagesField
from measurements.models.results import Series
from measurements.models.run import Run

# With the sandbox's size, it must fit in `Backend.hardware`.
HARDWARE_LENGTH = 140
CONTACT_LENGTH = 200


class Submission(models.Model):
    """A backend that somebody proposed. Nothing can contact it until approval makes a `Backend` of it."""

    class Status(models.TextChoices):
        PENDING = "pending", "waiting for approval"
        APPROVED = "approved", "approved, to be checked"
        FAILED = "failed", "failed its check"
        PASSED = "passed", "passed its check"
        DECLINED = "declined", "declined"
        WITHDRAWN = "withdrawn", "withdrawn"

    link_digest = models.CharField(max_length=64, unique=True, editable=False)
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING, db_index=True)
    revision = models.PositiveIntegerField(
        default=0,
        help_text="Increases with each change, so that a decision or check applies to one version only.",
    )
    created_at = models.DateTimeField(auto_now_add=True)

    name = models.CharField(max_length=NAME_LENGTH)
    system = models.CharField(max_length=100, blank=True)
    driver = models.CharField(max_length=100)
    options = models.JSONField(default=dict, help_text="The driver’s options, except secrets.")
    encrypted_secrets = models.TextField(
        blank=True, editable=False, help_text="Kept here until approval moves them to the backend."
    )
    cpus = models.FloatField("CPUs per sandbox")
    memory_mb = models.PositiveIntegerField("memory per sandbox (MiB)")
    hardware = models.CharField(max_length=HARDWARE_LENGTH, blank=True)
    suite = models.CharField(max_length=100)
    contact = models.CharField(
        max_length=CONTACT_LENGTH, blank=True, help_text="This is never shown publicly."
    )

    reason = models.TextField(
        blank=True, help_text="The reason for the last decision. The submitter can read it."
    )
    approved_name = models.CharField(
        max_length=NAME_LENGTH,
        blank=True,
        help_text="Earlier results under this name belong to this submission.",
    )
    backend = models.OneToOneField(Backend, models.SET_NULL, null=True, blank=True, related_name="+")

    claimed_by = models.CharField(max_length=255, blank=True, help_text="The host that is checking it.")
    claimed_at = models.DateTimeField(null=True, blank=True)
    findings = MessagesField(default=list, blank=True)
    problem = MessageField(blank=True)
    remedy = MessageField(blank=True)
    run = models.ForeignKey(Run, models.SET_NULL, null=True, blank=True, related_name="+")
    runs_queued = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return self.name

    @property
    def declared_hardware(self) -> str:
        size = f"sandboxes of {self.cpus:g} CPU and {self.memory_mb} MiB"
        return f"{self.hardware}; {size}" if self.hardware else size

    @property
    def has_secret(self) -> bool:
        return bool((self.backend or self).encrypted_secrets)

    @property
    def is_busy(self) -> bool:
        """Its check or its run is waiting or in progress."""
        is_measuring = bool(self.run and self.run.is_active)
        return bool(self.backend) and (self.status == self.Status.APPROVED or is_measuring)

    @property
    def is_measured(self) -> bool:
        """Its run finished, and at least one trial succeeded."""
        successes = Series.objects.filter(participant__run=self.run_id, outcome=Series.Outcome.SUCCEEDED)
        return bool(self.run and self.run.status == Run.Status.FINISHED) and successes.exists()

    @property
    def was_stopped_by_staff(self) -> bool:
        """They cancelled its run, or deleted it. Nobody else can do either."""
        if self.run is None:
            return self.status == self.Status.PASSED
        return self.run.cancel_requested or self.run.status == Run.Status.CANCELLED

    @property
    def keeps_its_run(self) -> bool:
        """Another check, as of a new key, is not followed by another run."""
        return bool(self.run and self.run.is_active) or self.is_measured

    def can_try_again(self, by_staff: bool) -> bool:
        if self.backend is None or self.is_busy or (self.is_measured and self.status == self.Status.PASSED):
            return False
        return by_staff or not self.was_stopped_by_staff
