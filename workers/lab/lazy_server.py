"""The FUSE process behind `LazyFiles`. A file's name, HEX-SIZE, says which blob it is."""

import errno
import os
import re
import stat
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

import mfusepy

from workers.lab import linux
from workers.lab.helper_channel import owner_channel, report_ready
from workers.lab.store_client import CHUNK_BYTES, StoreClient

CACHE_SECONDS = 10**6  # a blob never changes, so the kernel need not ask about it again
_NAME = re.compile(r"/([0-9a-f]{64})-(\d+)")


class LazyBlob:
    """The chunks fetched so far, in a sparse file with no name."""

    def __init__(self, client: StoreClient, digest: str, size: int, folder: Path) -> None:
        self._client, self._digest, self._size = client, digest, size
        self._cache = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 - open until the process ends
        self._fetched: set[int] = set()
        self._fetching: dict[int, threading.Lock] = {}

    def read(self, offset: int, length: int) -> bytes:
        end = min(offset + length, self._size)
        for start in range(offset - offset % CHUNK_BYTES, end, CHUNK_BYTES):
            with self._fetching.setdefault(start, threading.Lock()):
                if start not in self._fetched:
                    self._fetch(range(start, min(start + CHUNK_BYTES, self._size)))
        return os.pread(self._cache.fileno(), max(end - offset, 0), offset)

    def _fetch(self, chunk: range) -> None:
        data = self._client.read(self._digest, chunk)
        if os.pwrite(self._cache.fileno(), data, chunk.start) != len(chunk):
            raise OSError("a chunk came short, or did not fit on the disk")
        self._fetched.add(chunk.start)


class BlobFileSystem(mfusepy.Operations):  # type: ignore[misc]
    use_ns = True

    def __init__(self, store: str, cache_folder: Path) -> None:
        self._client = StoreClient(store)
        self._cache_folder = cache_folder
        self._blobs: dict[str, LazyBlob] = {}
        self._opening = threading.Lock()

    def init(self, path: str) -> None:
        threading.Thread(target=_live_as_long_as_owner, daemon=True).start()

    def getattr(self, path: str, fh: int | None = None) -> dict[str, Any]:
        if path == "/":
            return {"st_mode": stat.S_IFDIR | 0o555, "st_nlink": 2}
        return {"st_mode": stat.S_IFREG | 0o444, "st_nlink": 1, "st_size": _parse(path)[1]}

    def read(self, path: str, size: int, offset: int, fh: int) -> bytes:
        try:
            with self._opening:
                if path not in self._blobs:
                    self._blobs[path] = LazyBlob(self._client, *_parse(path), self._cache_folder)
            return self._blobs[path].read(offset, size)
        except OSError as error:
            raise mfusepy.FuseOSError(errno.EIO) from error


def _parse(path: str) -> tuple[str, int]:
    if not (name := _NAME.fullmatch(path)):
        raise mfusepy.FuseOSError(errno.ENOENT)
    return f"sha256:{name[1]}", int(name[2])


def _live_as_long_as_owner() -> None:
    try:
        channel = owner_channel()
        report_ready(channel)
        channel.recv(1)
    finally:
        os._exit(0)


def main(store: str, mount_point: str) -> None:
    linux.enter_private_mounts(user_namespace=os.geteuid() != 0)
    mfusepy.FUSE(
        BlobFileSystem(store, Path(mount_point).parent),
        mount_point,
        foreground=True,
        ro=True,
        kernel_cache=True,
        attr_timeout=CACHE_SECONDS,
        entry_timeout=CACHE_SECONDS,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
