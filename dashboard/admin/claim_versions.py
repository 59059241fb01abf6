"""Combines what a curator typed with the changes that were made while the form was open.

A form carries the values that it was opened with, so what the curator typed can be told from what they left.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

from django.core import signing
from django.db import models
from django.http import QueryDict

from measurements.claims.history import changes_of
from measurements.claims.models import Claim

PARTS = ("sources", "tests", "pins")
"""The related names, which are also the prefixes of their forms."""

Row = dict[str, str]
"""A form's values by field, as a browser posts them."""


@dataclass(frozen=True)
class Version:
    """An empty one stands for a claim that is gone, or for a form that does not say what it showed."""

    claim: Row = field(default_factory=dict)
    parts: dict[str, dict[str, Row]] = field(default_factory=lambda: {name: {} for name in PARTS})
    """By related name, then by ID."""
    changes: int = 0
    """How many its history had."""

    @classmethod
    def of(cls, claim: Claim) -> "Version":
        parts = {name: {str(row.pk): _row_of(row) for row in getattr(claim, name).all()} for name in PARTS}
        return cls(_row_of(claim), parts, len(changes_of(claim)))

    @classmethod
    def from_token(cls, token: str) -> "Version":
        try:
            return cls(**signing.loads(token, salt=__name__))
        except signing.BadSignature:
            return cls()

    @property
    def token(self) -> str:
        return signing.dumps(asdict(self), salt=__name__, compress=True)


class Merge:
    """The form as it would be had the curator made the same edits to the present version."""

    def __init__(self, posted: QueryDict, opened: Version, present: Version) -> None:
        self.data = posted.copy()
        self.conflicts: list[str] = []
        """The inputs that both changed. They hold what the curator typed."""
        self._put("", self._merge("", _posted_row(posted, ""), opened.claim, present.claim))
        for name in PARTS:
            for key in [key for key in self.data if key.startswith(f"{name}-") and "_FORMS" not in key]:
                del self.data[key]
            rows = list(self._rows(name, _posted_rows(posted, name), opened.parts[name], present.parts[name]))
            for place, row in enumerate(rows):
                self._put(f"{name}-{place}-", row)
            self._put(f"{name}-", {"TOTAL_FORMS": str(len(rows))})
            self._put(f"{name}-", {"INITIAL_FORMS": str(len(present.parts[name]))})

    def _rows(
        self, name: str, posted: list[Row], opened: dict[str, Row], present: dict[str, Row]
    ) -> Iterator[Row]:
        """Stored rows first, as a formset requires."""
        by_id = {row.get("id"): row for row in posted}
        for place, (pk, stored) in enumerate(present.items()):
            typed = by_id.get(pk, stored)
            yield self._merge(f"{name}-{place}-", typed, opened.get(pk, {}), stored) | {"id": pk}
        added = [row for pk, row in present.items() if pk not in opened]
        for row in posted:
            pk = row.get("id", "")
            if pk in present or row.get("DELETE"):
                continue
            # Left out: a row that was removed and has no edit, and one that the other edit added too.
            if not any(_is_unedited(row, known) for known in ([opened[pk]] if pk in opened else added)):
                yield row | {"id": "", "claim": ""}

    def _merge(self, prefix: str, typed: Row, opened: Row, present: Row) -> Row:
        merged = dict(typed)
        for name, stored in present.items():
            mine = _tidy(typed.get(name, ""))
            if mine == opened.get(name):
                merged[name] = stored
            elif stored not in (mine, opened.get(name)):
                self.conflicts.append(prefix + name)
        return merged

    def _put(self, prefix: str, row: Row) -> None:
        for name, value in row.items():
            self.data[prefix + name] = value


def _is_unedited(typed: Row, stored: Row) -> bool:
    return all(_tidy(typed.get(name, "")) == value for name, value in stored.items())


def _posted_rows(posted: QueryDict, name: str) -> list[Row]:
    prefixes = dict.fromkeys(key.rpartition("-")[0] for key in posted if key.startswith(f"{name}-"))
    return [_posted_row(posted, f"{each}-") for each in prefixes if each.removeprefix(f"{name}-").isdecimal()]


def _posted_row(posted: QueryDict, prefix: str) -> Row:
    names = (key.removeprefix(prefix) for key in posted if key.startswith(prefix))
    return {name: str(posted[prefix + name]) for name in names if "-" not in name}


def _row_of(row: models.Model) -> Row:
    fields = (each for each in row._meta.fields if each.name not in ("id", "claim"))
    return {each.name: _as_posted(each.value_from_object(row)) for each in fields}


def _as_posted(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else ""
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else _tidy(str(value))


def _tidy(text: str) -> str:
    """A browser posts every line ending as CRLF."""
    return text.replace("\r\n", "\n").strip()
