"""Who changed what in a claim, its sources, tests and pinned runs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db import models

from measurements.claims.models import Claim, ClaimTest, Pin, Source
from measurements.claims.sentences import sentence_of

SHIPPED = "Shipped with envtax"
"""The reason recorded for each change that envtax makes to a shipped claim."""
PARTS = (Source, ClaimTest, Pin)
Content = dict[type[models.Model], list[dict[str, str]]]
"""The values of a claim's rows, by model."""

_ACTIONS = {"+": "added", "~": "changed", "-": "removed"}


@dataclass(frozen=True)
class Change:
    at: datetime
    author: str
    what: str
    which: str
    """Names the source, test or pinned run. Blank for the claim itself."""
    differences: list[tuple[str, str, str]]
    """Each field with its value before and after."""


def changes_of(claim: Claim) -> list[Change]:
    """Newest first. A save that changed nothing is left out."""
    changes = [each for history in _histories(claim) for each in _changes(history, claim) if each.differences]
    return sorted(changes, key=lambda change: change.at, reverse=True)


def as_last_published(claims: Iterable[Claim]) -> dict[int, Claim]:
    """By ID. What a curator typed while or after retracting a claim is not for readers."""
    present = {claim.pk: claim for claim in claims}
    records = Claim.history.filter(id__in=present, status=Claim.Status.PUBLISHED).order_by("history_id")
    return present | {record.id: record.instance for record in records}


def content_of(rows: Iterable[models.Model]) -> Content:
    content: Content = {}
    for row in rows:
        content.setdefault(type(row), []).append(_values(row))
    return content


def content_as_shipped(claim: Claim) -> Content:
    """As envtax last wrote it, whatever was done to it since. Empty for a curator's own claim."""
    rows = []
    for history in _histories(claim):
        records = history.filter(history_change_reason=SHIPPED).order_by("id", "history_id")
        latest = {record.id: record for record in records}
        rows += [record.instance for record in latest.values() if record.history_type != "-"]
    return content_of(rows)


def _histories(claim: Claim) -> list[Any]:
    return [claim.history.all(), *(model.history.filter(claim_id=claim.pk) for model in PARTS)]


def _values(row: models.Model) -> dict[str, str]:
    fields = [field for field in row._meta.fields if field.name not in ("id", "claim")]
    return {str(field.verbose_name): _as_text(getattr(row, field.attname)) for field in fields}


def _changes(history: Any, claim: Claim) -> Iterator[Change]:
    latest: dict[int, dict[str, str]] = {}
    for record in history.select_related("history_user").order_by("history_id"):
        row = record.instance
        values = _values(row)
        before, after = (values, {}) if record.history_type == "-" else (latest.get(record.id, {}), values)
        latest[record.id] = after
        pairs = [(name, before.get(name, ""), after.get(name, "")) for name in values]
        yield Change(
            at=record.history_date,
            author=str(record.history_user or record.history_change_reason or "No signed-in user"),
            what=f"{row._meta.verbose_name} {_ACTIONS[record.history_type]}",
            which=_name_of(row, claim),
            differences=[(name, old, new) for name, old, new in pairs if old != new],
        )


def _name_of(row: object, claim: Claim) -> str:
    if isinstance(row, Source):
        return ", ".join(filter(None, [row.title, row.section and f"section {row.section}", row.link]))
    if isinstance(row, ClaimTest):
        return sentence_of(row, claim.system)
    return str(row) if isinstance(row, Pin) else ""


def _as_text(value: object) -> str:
    """A browser posts every line ending as CRLF, which is no change."""
    return str(value).replace("\r\n", "\n") if value else ""
