from django.db import models

from measurements.formats.checks import HOST_NAME_LENGTH
from measurements.models.fields import MessageField, MessagesField
from measurements.models.run import Run


class LoadHost(models.Model):
    """One of several hosts that share a run. Through these rows they agree on each window's start."""

    class State(models.TextChoices):
        WAITING = "waiting"
        JOINED = "joined"
        ENDING = "ending"
        LEFT = "left"
        DEAD = "dead"

    run = models.ForeignKey(Run, models.CASCADE, related_name="load_hosts")
    name = models.CharField(max_length=HOST_NAME_LENGTH)
    place = models.PositiveSmallIntegerField(help_text="The host in place 0 is the leader.")
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    error = MessageField(blank=True, help_text="Why it did not complete its share of the run.")
    installation = models.CharField(
        max_length=16,
        blank=True,
        help_text="The ID of its data folder, which appears in its sandboxes’ names.",
    )
    beats = models.PositiveBigIntegerField(
        default=0, help_text="Heartbeats are counted, not timed, because hosts’ clocks may differ."
    )
    order = models.JSONField(null=True, help_text="The last window and batch that it was ready for.")
    start_at = models.DateTimeField(null=True, help_text="Set by the leader, using the database’s clock.")
    windows_done = models.PositiveIntegerField(default=0)
    failures = MessagesField(default=list, help_text="The teardowns that failed in its last window.")
    leaked_sandboxes = models.PositiveIntegerField(default=0)
    leaked_names = models.JSONField(default=list)

    class Meta:
        ordering = ["place"]
        constraints = [models.UniqueConstraint(fields=["run", "name"], name="one_place_per_host")]

    def __str__(self) -> str:
        return self.name
