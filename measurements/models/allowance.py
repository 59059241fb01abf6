from django.db import models


class Allowance(models.Model):
    """How much of one rate limit one client has used. In the database, so that all processes agree."""

    key = models.CharField(max_length=64, unique=True, help_text="A keyed digest: no address is stored.")
    used = models.PositiveIntegerField(default=0)
    ends_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.key
