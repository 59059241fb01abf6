"""Joins any number of files into one read-only disk, each a partition, without reading or copying them.

A microVM has slots for about twenty devices, and an image can have over a hundred layers.
"""

import os
import struct
import uuid
import weakref
import zlib
from collections.abc import Sequence
from pathlib import Path

from workers.host import linux

SECTOR = 512
PAGE_SECTORS = 8  # partitions start on a page, as EROFS's blocks do
MOST_PARTITIONS = 255  # Linux's limit for one disk

_ENTRY = struct.Struct("<16s16sQQQ72x")
_HEADER = struct.Struct("<8sIII4xQQQQ16sQIII")
_TABLE_SECTORS = 72  # two headers and 256 entries, rounded up to a page
_LINUX_DATA = uuid.UUID("0fc63daf-8483-4772-8e79-3d69d8477de4").bytes_le


class Disk:
    """A VMDK descriptor that QEMU opens. It names files by descriptor, so no path needs quoting."""

    def __init__(self, files: Sequence[Path]) -> None:
        pages = [-(-file.stat().st_size // (SECTOR * PAGE_SECTORS)) for file in files]
        lengths = [max(count, 1) * PAGE_SECTORS for count in pages]
        self.descriptors = [_in_memory(_partition_table(lengths))]
        weakref.finalize(self, _close_all, self.descriptors)  # a paused sandbox may outlast its image's turn
        self.descriptors.extend(os.open(file, os.O_PATH) for file in files)
        lines = ["# Disk DescriptorFile", "version=1", "CID=1", "parentCID=ffffffff"]
        lines.append('createType="monolithicFlat"')
        for length, descriptor in zip([_TABLE_SECTORS, *lengths], self.descriptors, strict=True):
            lines.append(f'RW {length} FLAT "/proc/self/fd/{descriptor}" 0')
        self.descriptors.append(_in_memory("\n".join([*lines, ""]).encode()))
        self.path = f"/proc/self/fd/{self.descriptors[-1]}"


def _close_all(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def _in_memory(content: bytes) -> int:
    descriptor = linux.file_in_memory("disk")
    os.write(descriptor, content)
    return descriptor


def _partition_table(lengths: Sequence[int]) -> bytes:
    """A GPT with no protective MBR and no spare copy. Linux reads that when booted with `gpt`."""
    entries = b""
    start = _TABLE_SECTORS
    for number, length in enumerate(lengths, 1):
        entries += _ENTRY.pack(_LINUX_DATA, number.to_bytes(16), start, start + length - 1, 0)
        start += length

    def header(checksum: int) -> bytes:
        identity = (b"EFI PART", 0x10000, _HEADER.size, checksum)
        this_spare_first_last = (1, start - 1, _TABLE_SECTORS, start - 1)
        table = (2, len(lengths), _ENTRY.size, zlib.crc32(entries))
        return _HEADER.pack(*identity, *this_spare_first_last, bytes(16), *table)

    signed = header(zlib.crc32(header(0))).ljust(SECTOR, b"\0")
    return (bytes(SECTOR) + signed + entries).ljust(_TABLE_SECTORS * SECTOR, b"\0")
