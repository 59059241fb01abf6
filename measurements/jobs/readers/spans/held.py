"""A piece whose events are packed, in a quarter of the memory, until every file is read."""

from dataclasses import dataclass

import msgspec

from measurements.jobs.overlaps import Event
from measurements.jobs.readers.documents import LogFile
from measurements.jobs.readers.spans.piece import Piece

_decode_events = msgspec.msgpack.Decoder(list[Event]).decode


@dataclass(slots=True)
class Held:
    piece: Piece
    file: LogFile
    start: float
    end: float
    phases: frozenset[str]
    packed: bytes

    def events(self) -> list[Event]:
        return _decode_events(self.packed)
