"""Copies files to and from a sandbox on this host, through the root folder of one of its processes."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from workers.host import linux
from workers.host.errors import DriverError


def copy_in(pid: int, source: Path, target: str, owner: tuple[int, int] | None = None) -> None:
    # Only a new file, so that nothing that the sandbox has put there is written to with our rights.
    with _opened(pid, target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644) as copy, source.open("rb") as file:
        shutil.copyfileobj(file, copy)
        if owner:
            os.fchown(copy.fileno(), *owner)


def copy_out(pid: int, source: str, target: Path) -> None:
    with _opened(pid, source, os.O_RDONLY | os.O_NONBLOCK) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise DriverError(f"{source} is not a regular file")
        with target.open("wb") as copy:
            shutil.copyfileobj(file, copy)


@contextmanager
def _opened(pid: int, path: str, flags: int, mode: int = 0) -> Iterator[IO[bytes]]:
    try:
        root = os.open(f"/proc/{pid}/root", os.O_PATH)
        try:
            descriptor = linux.open_in_root(root, path, flags, mode)
        finally:
            os.close(root)
        with os.fdopen(descriptor, "wb" if flags & os.O_WRONLY else "rb") as file:
            yield file
    except OSError as error:
        raise DriverError(error.strerror) from None
