from django.db import models


class FormReceipt(models.Model):
    """Shows that a form was just stored. In the database, so that all processes agree."""

    key = models.CharField(max_length=64, unique=True, help_text="A keyed digest of the form.")
    encrypted_reply = models.TextField(help_text="Only the same form can decrypt it.")
    ends_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.key
