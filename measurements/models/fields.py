"""Columns for a backend's own words. They are masked as they are written and as they are read."""

from typing import Any

from django.db import models

from measurements.recorded.messages import masked_messages, shown, without_secrets


class MessageField(models.TextField[str, str]):
    def get_db_prep_save(self, value: Any, connection: Any) -> Any:
        safe = without_secrets(value) if isinstance(value, str) else value
        return super().get_db_prep_save(safe, connection)

    def from_db_value(self, value: str | None, *_: object) -> str | None:
        return value and shown(value)

    def deconstruct(self) -> Any:
        """The column is an ordinary one, so migrations need not know."""
        name, _, arguments, options = super().deconstruct()
        return name, "django.db.models.TextField", arguments, options


class MessagesField(models.JSONField[Any, Any]):
    """JSON with messages in it."""

    def get_db_prep_save(self, value: Any, connection: Any) -> Any:
        return super().get_db_prep_save(masked_messages(value, without_secrets, self.name), connection)

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        return masked_messages(super().from_db_value(value, expression, connection), name=self.name)

    def deconstruct(self) -> Any:
        name, _, arguments, options = super().deconstruct()
        return name, "django.db.models.JSONField", arguments, options
