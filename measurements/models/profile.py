from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from measurements.tax import profile as limits
from measurements.tax.profile import DEFAULT_PROFILE, Profile


def _between(least: float, most: float) -> list[MinValueValidator | MaxValueValidator]:
    return [MinValueValidator(least), MaxValueValidator(most)]


class NamedProfile(models.Model):
    """A workload profile that the tax calculator offers. It is an assumption, never a measurement."""

    name = models.CharField(max_length=60, unique=True)
    slug = models.SlugField(unique=True, help_text="Identifies the profile in URLs and on the command line.")
    description = models.CharField(
        max_length=300, blank=True, help_text="The workload that this profile assumes."
    )

    turns = models.PositiveIntegerField(
        "turns per rollout",
        default=DEFAULT_PROFILE.turns,
        validators=_between(1, limits.MAX_TURNS),
        help_text="A turn is one reply from the model.",
    )
    commands_per_turn = models.FloatField(
        default=DEFAULT_PROFILE.commands_per_turn,
        validators=_between(0, limits.MAX_COMMANDS_PER_TURN),
        help_text="On average, so it can be a fraction.",
    )
    model_seconds = models.FloatField(
        "model seconds per turn",
        default=DEFAULT_PROFILE.model_seconds,
        validators=_between(0, limits.MAX_MODEL_SECONDS),
        help_text="The time that the model spends generating each reply.",
    )
    spread = models.FloatField(
        default=DEFAULT_PROFILE.spread,
        validators=_between(0, limits.MAX_SPREAD),
        help_text="How much model time varies between rollouts: its standard deviation divided by its mean.",
    )
    train_seconds = models.FloatField(
        "training seconds per step",
        default=DEFAULT_PROFILE.train_seconds,
        validators=_between(0, limits.MAX_TRAIN_SECONDS),
        help_text="The time spent training after a step’s rollouts have finished.",
    )
    rollouts = models.PositiveIntegerField(
        "rollouts per step",
        default=DEFAULT_PROFILE.rollouts,
        validators=_between(1, limits.MAX_ROLLOUTS),
        help_text="The step waits for the slowest one. Enter 1 for asynchronous training.",
    )
    cold_share = models.FloatField(
        default=DEFAULT_PROFILE.cold_share,
        validators=_between(0, 1),
        help_text="The share of starts whose image is not yet on the node, from 0 to 1.",
    )

    class Meta:
        ordering = ["id"]
        verbose_name = "workload profile"

    def __str__(self) -> str:
        return self.name

    @property
    def profile(self) -> Profile:
        return DEFAULT_PROFILE.changed(**{name: getattr(self, name) for name in Profile.model_fields})
