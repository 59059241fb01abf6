from django.core.exceptions import ValidationError
from django.db import models
from simple_history.models import HistoricalRecords


class ClaimQuerySet(models.QuerySet["Claim"]):
    def published(self) -> "ClaimQuerySet":
        return self.filter(status=Claim.Status.PUBLISHED)

    def retracted(self) -> "ClaimQuerySet":
        return self.filter(status=Claim.Status.RETRACTED)

    def public(self) -> "ClaimQuerySet":
        """Those whose address answers."""
        return self.published() | self.retracted()


class Claim(models.Model):
    """A published statement. Its verdict is no field of it, because nobody types a verdict."""

    class Status(models.TextChoices):
        DRAFT = "draft"
        PUBLISHED = "published"
        RETRACTED = "retracted"

    slug = models.SlugField(max_length=80, unique=True, help_text="Its address, and its name in the ledger.")
    system = models.CharField(max_length=100, help_text="What it is about, spelled as on attested backends.")
    publisher = models.CharField(max_length=100, blank=True, help_text="Who made the claim.")
    statement = models.CharField(max_length=300, help_text="One sentence, in our words.")
    conditions = models.TextField(blank=True, help_text="What the publisher measured, and on what.")
    difference = models.TextField(
        "how ours differs",
        blank=True,
        help_text="One sentence on how our test's conditions differ from those.",
    )
    status = models.CharField(max_length=10, choices=Status, default=Status.DRAFT)
    retraction = models.TextField(
        "why it was retracted", blank=True, help_text="Shown at its address in place of the claim."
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
            raise ValidationError({"status": "Only a published claim can be retracted. Delete a draft."})
        if not self.retraction.strip():
            raise ValidationError({"retraction": "Say why, for readers who follow an old link."})


class Installed(models.Model):
    """Something shipped that was added once, and is the curators' to change or delete from then on."""

    name = models.CharField(max_length=100, primary_key=True)

    def __str__(self) -> str:
        return self.name
