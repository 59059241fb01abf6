from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from measurements.tax import profile as limits
from measurements.tax.profile import DEFAULT_PROFILE, Profile


def _between(least: float, most: float) -> list[MinValueValidator | MaxValueValidator]:
    return [MinValueValidator(least), MaxValueValidator(most)]


class NamedProfile(models.Model):
    """A workload profile that the tax calculator offers. It is an assumption, never a measurement."""

    name = models.CharField(max_length=60, unique=True)
    slug = models.SlugField(unique=True, help_text="Names it in the calculator’s address.")
    description = models.CharField(max_length=300, blank=True, help_text="What it assumes.")

    turns = models.PositiveIntegerField(
        default=DEFAULT_PROFILE.turns, validators=_between(1, limits.MAX_TURNS), help_text="In a rollout."
    )
    model_seconds = models.FloatField(
        default=DEFAULT_PROFILE.model_seconds,
        validators=_between(0, limits.MAX_MODEL_SECONDS),
        help_text="Of generation, a turn.",
    )
    spread = models.FloatField(
        default=DEFAULT_PROFILE.spread,
        validators=_between(0, limits.MAX_SPREAD),
        help_text="Deviation of a rollout’s model time over its mean.",
    )
    train_seconds = models.FloatField(
        "training seconds",
        default=DEFAULT_PROFILE.train_seconds,
        validators=_between(0, limits.MAX_TRAIN_SECONDS),
        help_text="An iteration.",
    )
    rollouts = models.PositiveIntegerField(
        default=DEFAULT_PROFILE.rollouts,
        validators=_between(1, limits.MAX_ROLLOUTS),
        help_text="That wait for each other. 1 is asynchronous.",
    )
    cold_share = models.FloatField(
        default=DEFAULT_PROFILE.cold_share, validators=_between(0, 1), help_text="Of starts, from 0 to 1."
    )

    class Meta:
        ordering = ["id"]
        verbose_name = "workload profile"

    def __str__(self) -> str:
        return self.name

    @property
    def profile(self) -> Profile:
        return DEFAULT_PROFILE.changed(**{name: getattr(self, name) for name in Profile.model_fields})
