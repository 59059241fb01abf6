"""The FUSE process behind `LazyFiles`. A file's name, HEX-SIZE-COPY, says which blob it is."""

import errno
import os
import re
import stat
import sys
import tempfile
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import Any

import mfusepy

from workers.host import linux
from workers.host.helper_channel import owner_channel, owner_secret, report_ready
from workers.images.store_client import Blob, StoreClient

CACHE_SECONDS = 10**6  # a blob never changes, so the kernel need not ask about it again
LONG_READ_BYTES = 32 * 1024  # a shorter one is a look-up in a table, and says nothing of the next
_NAME = re.compile(r"/([0-9a-f]{64})-(\d+)-([a-z0-9-]*)")
NAME_BYTES = 255


class LazyBlob:
    """The chunks fetched so far, in a sparse file with no name."""

    def __init__(self, client: StoreClient, blob: Blob, chunk_bytes: int, folder: Path) -> None:
        self._client, self._blob, self._chunk_bytes = client, blob, chunk_bytes
        self._cache = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 - open for as long as it is kept
        self._fetches: dict[int, Future[None]] = {}  # by the offset of each chunk that they bring
        self._claiming = threading.Lock()

    def read(self, offset: int, length: int) -> bytes:
        end = min(offset + length, self._blob.size)
        chunks = self._chunks(offset, end)
        with self._claiming:
            runs = self._claim(chunks)
            awaited = {self._fetches[start] for start in chunks}
        for run in runs:
            self._fetch(run)
        for fetch in awaited:
            fetch.result()
        return os.pread(self._cache.fileno(), max(end - offset, 0), offset)

    def fetch_after(self, offset: int, length: int, background: ThreadPoolExecutor) -> None:
        """Start on the `length` bytes that follow the chunk which holds `offset`."""
        first = offset - offset % self._chunk_bytes + self._chunk_bytes
        with self._claiming:
            runs = self._claim(self._chunks(first, min(first + length, self._blob.size)))
        for run in runs:
            background.submit(self._fetch, run)

    def _chunks(self, start: int, end: int) -> range:
        return range(start - start % self._chunk_bytes, end, self._chunk_bytes)

    def _claim(self, chunks: range) -> list[list[int]]:
        """The runs of chunks that nobody has asked for. The caller holds the lock, and must fetch them."""
        runs = [list(run) for claimed, run in groupby(chunks, self._fetches.__contains__) if not claimed]
        for run in runs:
            self._fetches |= dict.fromkeys(run, Future())
        return runs

    def _fetch(self, chunks: list[int]) -> None:
        """Neighbouring chunks come in one request. After a failure, the next reader asks again."""
        fetch = self._fetches[chunks[0]]
        part = range(chunks[0], min(chunks[-1] + self._chunk_bytes, self._blob.size))
        try:
            data = self._client.read(self._blob.digest, part)
            if os.pwrite(self._cache.fileno(), data, part.start) != len(part):
                raise OSError("a chunk came short, or did not fit on the disk")
        except Exception as error:
            with self._claiming:
                for start in chunks:
                    del self._fetches[start]
            fetch.set_exception(error)
        else:
            fetch.set_result(None)


class BlobFileSystem(mfusepy.Operations):  # type: ignore[misc]
    use_ns = True

    def __init__(self, store: str, chunk_bytes: int, ahead_bytes: int, cache_folder: Path) -> None:
        self._client = StoreClient(store)
        self._client.connect()
        self._chunk_bytes, self._cache_folder = chunk_bytes, cache_folder
        self._ahead_bytes, self._background = ahead_bytes, ThreadPoolExecutor()
        self._blobs: dict[str, LazyBlob] = {}
        self._opening = threading.Lock()

    def init(self, path: str) -> None:
        threading.Thread(target=self._serve_owner, daemon=True).start()

    def getattr(self, path: str, fh: int | None = None) -> dict[str, Any]:
        if path == "/":
            return {"st_mode": stat.S_IFDIR | 0o555, "st_nlink": 2}
        return {"st_mode": stat.S_IFREG | 0o444, "st_nlink": 1, "st_size": _parse(path).size}

    def read(self, path: str, size: int, offset: int, fh: int) -> bytes:
        try:
            with self._opening:
                if not (blob := self._blobs.get(path)):
                    blob = LazyBlob(self._client, _parse(path), self._chunk_bytes, self._cache_folder)
                    self._blobs[path] = blob
            if self._ahead_bytes and size >= LONG_READ_BYTES:
                blob.fetch_after(offset + size - 1, self._ahead_bytes, self._background)
            return blob.read(offset, size)
        except OSError as error:
            raise mfusepy.FuseOSError(errno.EIO) from error

    def _serve_owner(self) -> None:
        """Each message names a copy to forget. The process ends with the channel."""
        try:
            channel = owner_channel()
            report_ready(channel)
            while copy := channel.recv(NAME_BYTES).decode():
                with self._opening:
                    self._blobs = {
                        path: blob for path, blob in self._blobs.items() if path.split("-", 2)[2] != copy
                    }
        finally:
            os._exit(0)


def _parse(path: str) -> Blob:
    if not (name := _NAME.fullmatch(path)):
        raise mfusepy.FuseOSError(errno.ENOENT)
    return Blob(f"sha256:{name[1]}", int(name[2]))


def main(store: str, chunk_bytes: str, ahead_bytes: str, mount_point: str) -> None:
    linux.enter_private_mounts(user_namespace=os.geteuid() != 0)
    mfusepy.FUSE(
        BlobFileSystem(store, int(chunk_bytes), int(ahead_bytes), Path(mount_point).parent),
        mount_point,
        foreground=True,
        ro=True,
        kernel_cache=True,
        attr_timeout=CACHE_SECONDS,
        entry_timeout=CACHE_SECONDS,
    )


if __name__ == "__main__":
    main(owner_secret(), *sys.argv[1:])
