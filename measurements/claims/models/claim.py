from django.core.exceptions import ValidationError
from django.db import models
from simple_history.models import HistoricalRecords


class ClaimQuerySet(models.QuerySet["Claim"]):
    def published(self) -> "ClaimQuerySet":
        return self.filter(status=Claim.Status.PUBLISHED)

    def retracted(self) -> "ClaimQuerySet":
        return self.filter(status=Claim.Status.RETRACTED)

    def public(self) -> "ClaimQuerySet":
        """Those that have a public page."""
        return self.published() | self.retracted()


class Claim(models.Model):
    """A published statement. It has no verdict field, because verdicts are computed."""

    class Status(models.TextChoices):
        DRAFT = "draft"
        PUBLISHED = "published"
        RETRACTED = "retracted"

    slug = models.SlugField(
        max_length=80, unique=True, help_text="Identifies the claim in its URL and in downloads."
    )
    system = models.CharField(
        max_length=100, help_text="The system that the claim is about. Spell it as its backends do."
    )
    publisher = models.CharField(max_length=100, blank=True, help_text="Who made the claim.")
    statement = models.CharField(max_length=300, help_text="The claim in one sentence, in your own words.")
    conditions = models.TextField(blank=True, help_text="What the publisher measured, and on what.")
    difference = models.TextField(
        "how ours differs",
        blank=True,
        help_text="How our quantity and conditions differ from the publisher's.",
    )
    status = models.CharField(max_length=10, choices=Status, default=Status.DRAFT)
    retraction = models.TextField(
        "why it was retracted", blank=True, help_text="Readers see this in place of the claim."
    )

    objects = ClaimQuerySet.as_manager()
    history = HistoricalRecords()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.system}: {self.statement}"

    def clean(self) -> None:
        if self.status != self.Status.RETRACTED:
            return
        # A retraction is public, so it would disclose a draft.
        if not Claim.objects.filter(pk=self.pk).exclude(status=self.Status.DRAFT).exists():
            raise ValidationError(
                {"status": "Only a published claim can be retracted. Delete a draft instead."}
            )
        if not self.retraction.strip():
            raise ValidationError(
                {"retraction": "Give the reason. Readers who follow an old link will see it."}
            )


class Installed(models.Model):
    """Records that something shipped was added, so that it is not added again after a curator deletes it."""

    name = models.CharField(max_length=100, primary_key=True)
    digest = models.CharField(max_length=64, db_default="", help_text="Identifies the version last shipped.")

    def __str__(self) -> str:
        return self.name
