"""Room kept beside an SQLite database, so that a run can still be ended once the disk has filled."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from django.db import connection

from workers.probes.backend.bench import LEAST_FREE_BYTES

# Far more than a run's last status and summaries take.
RESERVE_BYTES = 4 * 2**20


def _reserve() -> Path | None:
    return Path(f"{connection.settings_dict['NAME']}-reserve") if connection.vendor == "sqlite" else None


def keep_reserve() -> None:
    if not (reserve := _reserve()) or (reserve.exists() and reserve.stat().st_size == RESERVE_BYTES):
        return
    with suppress(OSError), reserve.open("wb") as file:  # if there is no room, the run will say so
        file.write(os.urandom(RESERVE_BYTES))  # zeros take no room on a disk that compresses
        file.flush()
        os.fsync(file.fileno())  # or the first teardown that flushes the disk would pay for it


def database_disk_is_full() -> bool:
    reserve = _reserve()
    return reserve is not None and shutil.disk_usage(reserve.parent).free < LEAST_FREE_BYTES


def release_reserve() -> None:
    if reserve := _reserve():
        reserve.unlink(missing_ok=True)
