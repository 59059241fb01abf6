"""Copies the pages that a guest has written out of QEMU, and into another.

A restored guest's memory is a private mapping of its template, which QEMU can only save whole.
The kernel's page map says which pages have since been copied on write, so a snapshot holds just those.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

PAGE = 4096
PIECE = 4 << 20  # the most that is copied through this process at once

# Bits of an entry in /proc/PID/pagemap.
_PRESENT_OR_SWAPPED = np.uint64(3 << 62)
_FROM_FILE = np.uint64(1 << 61)

Span = tuple[int, int]
"""Start and end, in bytes from the beginning of the guest's memory."""


@dataclass(frozen=True, slots=True)
class GuestMemory:
    """The guest's memory, where a stopped QEMU has it mapped."""

    pid: int
    address: int
    size: int

    def save_written(self, file: int) -> list[Span]:
        """Copy each written page to the same offset in `file`, which is left sparse."""
        spans = self._written()
        with Path(f"/proc/{self.pid}/mem").open("rb", buffering=0) as memory:
            for offset, length in _pieces(spans):
                _copy(memory.fileno(), self.address + offset, file, offset, length)
        os.ftruncate(file, self.size)
        return spans

    def load(self, file: int, spans: Sequence[Span]) -> None:
        with Path(f"/proc/{self.pid}/mem").open("wb", buffering=0) as memory:
            for offset, length in _pieces(spans):
                _copy(file, offset, memory.fileno(), self.address + offset, length)

    def _written(self) -> list[Span]:
        with Path(f"/proc/{self.pid}/pagemap").open("rb", buffering=0) as page_map:
            raw = os.pread(page_map.fileno(), self.size // PAGE * 8, self.address // PAGE * 8)
        entries = np.frombuffer(raw, np.uint64)
        if len(entries) != self.size // PAGE:
            raise OSError("QEMU ended while its memory was read")
        written = (entries & _PRESENT_OR_SWAPPED != 0) & (entries & _FROM_FILE == 0)
        edges = np.flatnonzero(np.diff(written, prepend=False, append=False)) * PAGE
        return [(start, end) for start, end in edges.reshape(-1, 2).tolist()]


def _pieces(spans: Sequence[Span]) -> Iterator[tuple[int, int]]:
    for start, end in spans:
        for offset in range(start, end, PIECE):
            yield offset, min(PIECE, end - offset)


def _copy(source: int, source_offset: int, target: int, target_offset: int, length: int) -> None:
    if os.pwrite(target, os.pread(source, length, source_offset), target_offset) != length:
        raise OSError("the guest's memory was copied only in part: QEMU ended, or the disk is full")
