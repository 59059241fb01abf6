"""IDs for runs whose file gives none."""

import hashlib
import json
import unicodedata
from collections.abc import Iterable
from uuid import UUID

from measurements.samples import Sample


def id_from_content(source: object, samples: Iterable[Iterable[Sample]]) -> UUID:
    """The same results get the same ID however their file was saved, so they are stored once."""
    digest = hashlib.sha256(unicodedata.normalize("NFC", str(source)).encode())
    for series in samples:
        outcomes = [(s.trial, s.metric, s.status, s.duration_ms) for s in series]
        digest.update(json.dumps(outcomes, check_circular=False).encode())
    return UUID(bytes=digest.digest()[:16], version=5)
