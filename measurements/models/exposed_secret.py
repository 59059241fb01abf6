from django.db import models


class ExposedSecret(models.Model):
    """One that an earlier release stored in the clear. It stays masked after its source is gone."""

    encrypted = models.TextField()

    def __str__(self) -> str:
        return f"secret {self.pk}"
