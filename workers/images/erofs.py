"""A layer as EROFS: its metadata in one blob, and its files' contents in another."""

import gzip
import os
from pathlib import Path

from workers.images.conversions import Format, run_as_owner
from workers.images.store_client import CHUNK_BYTES

BLOCK_BYTES = 4096


def _build(tree: Path, scratch: Path) -> tuple[Path, Path]:
    metadata, data = scratch / "metadata", scratch / "data"
    data.touch()
    run_as_owner("mkfs.erofs", "--quiet", f"--chunksize={CHUNK_BYTES}", f"--blobdev={data}", metadata, tree)
    for file in (metadata, data):  # a block device is whole blocks, and at least one
        os.truncate(file, max(-(-file.stat().st_size // BLOCK_BYTES), 1) * BLOCK_BYTES)
    return metadata, data


def _build_packed(tree: Path, scratch: Path) -> tuple[Path, Path]:
    metadata, data = _build(tree, scratch)
    metadata.write_bytes(gzip.compress(metadata.read_bytes(), mtime=0))
    return metadata, data


EROFS = Format("erofs", _build)
PACKED_EROFS = Format("erofs-gzip", _build_packed)
"""For a node that fetches the metadata whole: compressed, it spends far less time on the link.

Its data blob is the same as `EROFS`'s, and is stored once. It is still made from the layer and not from
`EROFS`, because the time to prepare or publish is a backend's own, and must not depend on who went first.
"""
