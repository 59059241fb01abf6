from django.db import models
from django.utils import timezone

from measurements.credentials import digest_of, new_credential


class TokenQuerySet(models.QuerySet["Token"]):
    def live(self) -> "TokenQuerySet":
        return self.filter(revoked_at=None)

    def revoke(self) -> int:
        return self.live().update(revoked_at=timezone.now())


class Token(models.Model):
    """Lets its holder submit backends, queue runs and upload them through the API."""

    holder = models.CharField(
        max_length=200, help_text="This name is public. Uploaded runs are credited to it."
    )
    reads_jobs = models.BooleanField(
        default=False,
        db_default=False,
        help_text="Lets it read every job and its commands. Otherwise it reads published jobs and its own.",
    )
    runs_remote = models.BooleanField(
        default=False,
        db_default=False,
        help_text="Lets it queue runs on remote backends, whose owners may be billed for each sandbox.",
    )
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    used_at = models.DateTimeField(null=True, editable=False)
    revoked_at = models.DateTimeField(null=True, editable=False)

    objects = TokenQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        verbose_name = "API token"

    def __str__(self) -> str:
        return self.holder

    def issue(self) -> str:
        """Store the token and return its secret, which can never be read again."""
        secret = f"envtax_{new_credential()}"
        self.digest = digest_of(secret)
        self.save()
        return secret
