"""What a claim rests on. Curators choose pins; citations and assessments are computed."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import models
from simple_history.models import HistoricalRecords

from measurements.claims.models.claim import Claim
from measurements.claims.verdicts import ClaimVerdict, Judgement
from measurements.models import Run, Series

JUDGEMENT_VERSION = 3
"""Raise it when a rule changes, so that an upgrade judges every claim again."""


def protect_unless_retracted(collector: Any, field: Any, pins: models.QuerySet[Any], using: str) -> None:
    """A retracted claim keeps its pins in case it is published again, but they no longer protect a run."""
    if holding := pins.exclude(claim__status=Claim.Status.RETRACTED):
        models.PROTECT(collector, field, holding, using)
    models.CASCADE(collector, field, pins, using)


class Pin(models.Model):
    """A run that a curator chose as evidence. A claim with none follows the newest run that fits."""

    claim = models.ForeignKey(Claim, models.CASCADE, related_name="pins")
    run = models.ForeignKey(Run, protect_unless_retracted, related_name="pins")

    history = HistoricalRecords()

    class Meta:
        ordering = ["id"]
        verbose_name = "pinned run"
        constraints = [models.UniqueConstraint(fields=["claim", "run"], name="one_pin_per_run")]

    def __str__(self) -> str:
        return f"run {self.run_id.hex[:8]}"

    def clean(self) -> None:
        if self.pk and self.claim.status == Claim.Status.RETRACTED:
            return  # its run may have been pruned since
        if Run.objects.filter(pk=self.run_id).exclude(status=Run.Status.FINISHED, pruned_at=None).exists():
            raise ValidationError({"run": "Choose a finished run that still has its samples."})


class Citation(models.Model):
    """A series that a verdict rests on, with the digest that its samples had when first cited."""

    claim = models.ForeignKey(Claim, models.CASCADE, related_name="citations")
    series = models.ForeignKey(Series, models.PROTECT, related_name="citations")
    digest = models.CharField(max_length=71)

    class Meta:
        ordering = ["series_id"]
        constraints = [models.UniqueConstraint(fields=["claim", "series"], name="one_citation_per_series")]

    def __str__(self) -> str:
        return self.digest


class Assessment(models.Model):
    """A claim's judgement, stored so that no page computes one."""

    claim = models.OneToOneField(Claim, models.CASCADE, primary_key=True, related_name="assessment")
    stored_judgement = models.JSONField()
    version = models.PositiveSmallIntegerField(db_default=0)

    def __str__(self) -> str:
        return self.verdict

    @property
    def judgement(self) -> Judgement:
        return Judgement.model_validate(self.stored_judgement)

    @property
    def verdict(self) -> ClaimVerdict:
        return ClaimVerdict(self.stored_judgement["verdict"])
