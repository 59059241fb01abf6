from django.db import models

from measurements.models.run import Run
from measurements.models.worker import HOST_NAME_LENGTH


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
    place = models.PositiveSmallIntegerField(help_text="The host in place 0 leads.")
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    error = models.TextField(blank=True, help_text="Why it did not do its part.")
    installation = models.CharField(max_length=16, blank=True, help_text="Its sandboxes are named after it.")
    beats = models.PositiveBigIntegerField(default=0, help_text="A count, since hosts' clocks may differ.")
    order = models.JSONField(null=True, help_text="The last window and batch that it was ready for.")
    start_at = models.DateTimeField(null=True, help_text="The leader sets it, by the database's clock.")
    windows_done = models.PositiveIntegerField(default=0)
    failures = models.JSONField(default=list, help_text="Of the teardowns in its last window.")
    leaked_sandboxes = models.PositiveIntegerField(default=0)
    leaked_names = models.JSONField(default=list)

    class Meta:
        ordering = ["place"]
        constraints = [models.UniqueConstraint(fields=["run", "name"], name="one_place_per_host")]

    def __str__(self) -> str:
        return self.name
