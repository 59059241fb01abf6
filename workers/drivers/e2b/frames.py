"""The framing of a Connect stream: a flags byte, a length, and that many bytes."""

import struct
from collections.abc import Iterable, Iterator

from workers.drivers.contract import DriverError

END_OF_STREAM = 0b10
# What gRPC allows a message by default. A sandbox's agent sends output in far smaller pieces.
FRAME_LIMIT = 4 * 1024 * 1024

_HEADER = struct.Struct(">BI")


def frame(payload: bytes, flags: int = 0) -> bytes:
    return _HEADER.pack(flags, len(payload)) + payload


def read_frames(chunks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each frame's flags and payload, however the chunks cut them."""
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        while len(pending) >= _HEADER.size:
            flags, length = _HEADER.unpack_from(pending)
            if flags not in (0, END_OF_STREAM):
                raise DriverError("the reply to a command is not an uncompressed Connect stream")
            if length > FRAME_LIMIT:
                raise DriverError(f"the server sent a frame larger than {FRAME_LIMIT >> 20} MiB")
            if len(pending) < (end := _HEADER.size + length):
                break
            yield flags, bytes(pending[_HEADER.size : end])
            del pending[:end]
    if pending:
        raise DriverError("the reply to a command stops in the middle of a frame")
