"""Starts the store in a process of its own, so that it shares no interpreter lock with the stopwatch."""

import json
import mmap
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Self

from workers.host.errors import Unavailable
from workers.images.store.access import new_secret
from workers.images.store.link import DEFAULT_LINK, Link

_IMPORT_ROOT = Path(__file__).parents[3]
_COUNTER_BYTES = 8


class Store:
    """A context manager. The server ends with the block, or with this process however that ends."""

    def __init__(self, library_folder: Path, link: Link = DEFAULT_LINK) -> None:
        self.library_folder = library_folder.absolute()
        self.link = link
        self.address = ""
        """As host:port/secret, on loopback."""
        self._listening: dict[str, str] = {}
        self._process: subprocess.Popen[bytes] | None = None
        self._served = memoryview(bytes(_COUNTER_BYTES)).cast("Q")

    def __enter__(self) -> Self:
        with tempfile.TemporaryFile() as counter:
            counter.truncate(_COUNTER_BYTES)
            self._served = memoryview(mmap.mmap(counter.fileno(), 0)).cast("Q")
            arguments = [str(self.library_folder), str(self.link), str(counter.fileno())]
            self._process = subprocess.Popen(
                [sys.executable, "-m", "workers.images.store.server", *arguments],
                cwd=_IMPORT_ROOT,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[counter.fileno()],
                start_new_session=True,  # after Ctrl-C, lazy mounts need the store until they are unmounted
            )
        try:
            # Its secret may stand on a backend's command line, which every user of this host can read.
            self.address = self._open("127.0.0.1:0", for_any_user=False)
        except BaseException:
            self.__exit__()
            raise
        return self

    def listen(self, address: str) -> str:
        """On one more host:port, behind the same link and with its own secret. Returns host:port/secret."""
        if address not in self._listening:
            self._listening[address] = self._open(address, for_any_user=True)
        return self._listening[address]

    def _open(self, address: str, for_any_user: bool) -> str:
        assert self._process and self._process.stdin and self._process.stdout
        secret = new_secret()
        with suppress(BrokenPipeError):
            order = json.dumps([address, secret, for_any_user])
            os.write(self._process.stdin.fileno(), f"{order}\n".encode())
        if not (answer := self._process.stdout.readline().decode().strip()):
            raise RuntimeError("the image store did not start; its error is above")
        if not answer.isdigit():
            remedy = "give an address of this host, with a free port"
            raise Unavailable(f"the image store cannot listen on {address}: {answer}", remedy)
        return f"{address.rpartition(':')[0]}:{answer}/{secret}"

    def __exit__(self, *_: object) -> None:
        if self._process:
            with self._process:
                self._process.kill()

    @property
    def alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def bytes_served(self) -> int:
        """Of blobs and manifests, without HTTP headers. Includes all that any client has received."""
        return self._served[0]
