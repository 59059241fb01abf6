"""Who changed what in a claim, its sources, tests and pinned runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from measurements.claims.models import Claim, ClaimTest, Pin, Source
from measurements.claims.sentences import sentence_of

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
    histories = [
        claim.history.all(),
        *(model.history.filter(claim_id=claim.pk) for model in (Source, ClaimTest, Pin)),
    ]
    changes = [each for history in histories for each in _changes(history, claim) if each.differences]
    return sorted(changes, key=lambda change: change.at, reverse=True)


def _changes(history: Any, claim: Claim) -> Iterator[Change]:
    latest: dict[int, dict[str, str]] = {}
    for record in history.select_related("history_user").order_by("history_id"):
        options = record.instance_type._meta
        fields = [field for field in options.fields if field.name not in ("id", "claim")]
        values = {str(field.verbose_name): _as_text(getattr(record, field.attname)) for field in fields}
        before, after = (values, {}) if record.history_type == "-" else (latest.get(record.id, {}), values)
        latest[record.id] = after
        pairs = [(name, before.get(name, ""), after.get(name, "")) for name in values]
        yield Change(
            at=record.history_date,
            author=str(record.history_user or record.history_change_reason or "No signed-in user"),
            what=f"{options.verbose_name} {_ACTIONS[record.history_type]}",
            which=_name_of(record.instance, claim),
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
