"""The digest that pins evidence. It depends on what the samples say, not on how a database keeps it."""

import hashlib
import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from measurements.samples import SAMPLE_FIELDS, Sample


def digest_of(samples: Iterable[Sample]) -> str:
    """SHA-256 of the samples' sorted SHA-256s, since a move between databases may reorder rows."""
    return "sha256:" + hashlib.sha256(b"".join(sorted(map(_digest_of_one, samples)))).hexdigest()


def _digest_of_one(sample: Sample) -> bytes:
    # Empty fields are left out, so that a field added later changes no earlier digest.
    values = ((name, getattr(sample, name)) for name in SAMPLE_FIELDS)
    said = {name: _portable(value) for name, value in values if value is not None and value != ""}
    return hashlib.sha256(json.dumps(said, sort_keys=True, separators=(",", ":")).encode()).digest()


def _portable(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="milliseconds")  # all that `dumpdata` keeps
    if isinstance(value, float):
        return value + 0.0  # SQLite drops the sign of a zero
    return value
