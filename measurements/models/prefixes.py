"""Finds a run or a job by the start of its UUID."""

import re
import uuid
from typing import TypeVar

from django.db import models

from measurements.errors import InputError

Row = TypeVar("Row", bound=models.Model)


class PrefixQuerySet(models.QuerySet[Row]):
    @staticmethod
    def prefix_filter(prefix: str) -> models.Q:
        digits = prefix.lower().replace("-", "")
        if not re.fullmatch("[0-9a-f]{1,32}", digits):
            return models.Q(pk__in=())
        return models.Q(pk__range=[uuid.UUID(digits.ljust(32, filler)) for filler in "0f"])

    def by_prefix(self, prefix: str) -> Row:
        """The one whose ID starts with `prefix`."""
        found, noun = (
            list(self.filter(self.prefix_filter(prefix)).order_by()[:2]),
            self.model._meta.model_name,
        )
        if not found:
            raise InputError(f"no {noun} has an ID that starts with {prefix!r}")
        if len(found) > 1:
            raise InputError(
                f"several {noun}s have an ID that starts with {prefix!r}; give more characters of the ID"
            )
        return found[0]
