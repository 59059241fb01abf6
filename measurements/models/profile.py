from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from measurements.tax.profile import DEFAULT_PROFILE, Profile


def _as_in_profile(name: str) -> dict[str, Any]:
    """A column's default and bounds."""
    field = Profile.model_fields[name]
    least, most = field.metadata
    return {"default": field.default, "validators": [MinValueValidator(least.ge), MaxValueValidator(most.le)]}


class NamedProfile(models.Model):
    """A workload profile that the tax calculator offers. It is an assumption, never a measurement."""

    name = models.CharField(max_length=60, unique=True)
    slug = models.SlugField(unique=True, help_text="Identifies the profile in URLs and on the command line.")
    description = models.CharField(
        max_length=300, blank=True, help_text="The workload that this profile assumes."
    )

    turns = models.PositiveIntegerField(
        "turns per rollout", help_text="A turn is one reply from the model.", **_as_in_profile("turns")
    )
    commands_per_turn = models.FloatField(
        help_text="On average, so it can be a fraction.", **_as_in_profile("commands_per_turn")
    )
    model_seconds = models.FloatField(
        "model seconds per turn",
        help_text="The time that the model spends generating each reply.",
        **_as_in_profile("model_seconds"),
    )
    spread = models.FloatField(
        help_text="How much model time varies between rollouts: its standard deviation divided by its mean.",
        **_as_in_profile("spread"),
    )
    train_seconds = models.FloatField(
        "training seconds per step",
        help_text="The time spent training after a step’s rollouts have finished.",
        **_as_in_profile("train_seconds"),
    )
    rollouts = models.PositiveIntegerField(
        "rollouts per step",
        help_text="The step waits for the slowest one. Enter 1 for asynchronous training.",
        **_as_in_profile("rollouts"),
    )
    cold_share = models.FloatField(
        help_text="The share of starts whose image is not yet on the node, from 0 to 1.",
        **_as_in_profile("cold_share"),
    )

    class Meta:
        ordering = ["id"]
        verbose_name = "workload profile"

    def __str__(self) -> str:
        return self.name

    @property
    def profile(self) -> Profile:
        return DEFAULT_PROFILE.changed(**{name: getattr(self, name) for name in Profile.model_fields})
