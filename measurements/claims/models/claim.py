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
        is_public = Claim.objects.public().filter(pk=self.pk).exists()
        if self.status == self.Status.DRAFT and is_public:
            raise ValidationError(
                {
                    "status": "Readers may have links to this claim. Retract it instead, so that they are "
                    "told why it is gone. You can then edit it in private, and publish it again."
                }
            )
        if self.status == self.Status.RETRACTED:
            self._check_retraction(is_public)

    def _check_retraction(self, is_public: bool) -> None:
        """A retraction is public, so it must disclose nothing of a draft."""
        records = Claim.history.filter(id=self.pk).exclude(status=self.Status.DRAFT)
        slugs = list(records.values_list("slug", flat=True))
        if not (is_public or slugs):
            raise ValidationError(
                {"status": "Only a published claim can be retracted. Delete a draft instead."}
            )
        if slugs and self.slug not in slugs:
            raise ValidationError({"slug": f"It was published as {slugs[0]}. Keep that slug to retract it."})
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
