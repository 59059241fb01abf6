"""The store's blobs as read-only files whose bytes are fetched when they are first touched."""

from pathlib import Path

from workers.host.helper_process import HelperProcess
from workers.images.store_client import CHUNK_BYTES


class LazyFiles:
    """Owns the FUSE server. Its mount is in a namespace of its own, and goes when the server does.

    The server is a process apart: inside ours it would share the stopwatch's interpreter lock, and
    deadlock when we map one of its files.
    """

    def __init__(
        self, store: str, folder: Path, chunk_bytes: int = CHUNK_BYTES, ahead_bytes: int = 0
    ) -> None:
        """`ahead_bytes` past each long read are fetched in the background."""
        self._store, self._chunk_bytes, self._ahead_bytes = store, chunk_bytes, ahead_bytes
        self._mount_point = folder.resolve() / "lazy"
        self._server = self._start()

    def path(self, digest: str, size: int, copy: str = "") -> Path:
        """Any process of this user can open it. A read fails with EIO if the store does not answer.

        Files with different `copy` names share no fetched byte.
        """
        name = f"{digest.partition(':')[2]}-{size}-{copy}"
        return Path(f"/proc/{self._server.pid}/root{self._mount_point}", name)

    def forget(self, copy: str) -> None:
        self._server.channel.send(copy.encode())

    def drop_cache(self) -> None:
        """Forget every fetched byte, in the kernel's page cache too. Earlier paths stop working."""
        self._server.close()
        self._server = self._start()

    def close(self) -> None:
        self._server.close()

    def _start(self) -> HelperProcess:
        self._mount_point.mkdir(parents=True, exist_ok=True)
        arguments = (str(self._chunk_bytes), str(self._ahead_bytes), str(self._mount_point))
        return HelperProcess("workers.images.lazy_server", *arguments, secret=self._store)
