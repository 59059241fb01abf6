"""Shows a file as a read-only block device that detaches itself when its last user goes."""

import errno
import fcntl
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CONTROL = Path("/dev/loop-control")
_GET_FREE, _CONFIGURE = 0x4C82, 0x4C0A
_READ_ONLY, _AUTOCLEAR = 1, 4
_CONFIG = struct.Struct("=II52xI240x")  # struct loop_config: fd, block_size and info.lo_flags


@contextmanager
def loop_device(file_fd: int) -> Iterator[str]:
    """Yields the device's path. Mount it inside the block."""
    while True:
        with CONTROL.open("rb", buffering=0) as control:
            path = f"/dev/loop{fcntl.ioctl(control, _GET_FREE)}"
        device = os.open(path, os.O_RDONLY)
        try:
            if _attach(device, file_fd):
                yield path
                return
        finally:
            os.close(device)


def _attach(device: int, file_fd: int) -> bool:
    try:
        fcntl.ioctl(device, _CONFIGURE, _CONFIG.pack(file_fd, 0, _READ_ONLY | _AUTOCLEAR))
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        return False  # someone else took the free device first
    return True
