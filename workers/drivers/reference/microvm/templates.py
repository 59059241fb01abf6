"""The memory snapshots that sandboxes start from, kept between runs."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from workers.drivers.reference.microvm.qemu import Snapshot

KEPT = 16  # each takes over 100 MB, and a list of images can be thousands long
_UNFINISHED = "unfinished-"


class Templates:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, made_from: str, save: Callable[[IO[bytes]], bytes]) -> Snapshot:
        """`made_from` is all that the template depends on. `save` writes memory, and returns the rest."""
        template = self._path(made_from)
        if not template.exists():
            self._make(template, save)
        now = time.time_ns()
        os.utime(template, ns=(now, now))  # a plain touch is too coarse to order quick uses
        self._remove_least_used()
        return Snapshot((template / "devices").read_bytes(), (template / "memory").open("rb"))

    def remove(self, made_from: str) -> None:
        self._remove(self._path(made_from))

    def remove_unfinished(self) -> None:
        for folder in self._folder.glob(f"{_UNFINISHED}*"):
            shutil.rmtree(folder, ignore_errors=True)

    def _path(self, made_from: str) -> Path:
        return self._folder / hashlib.sha256(made_from.encode()).hexdigest()

    def _make(self, template: Path, save: Callable[[IO[bytes]], bytes]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        unfinished = Path(tempfile.mkdtemp(prefix=_UNFINISHED, dir=self._folder))
        try:
            with (unfinished / "devices").open("wb") as devices, (unfinished / "memory").open("wb") as memory:
                devices.write(save(memory))
                devices.flush()
                # Otherwise a crash could keep half a template, and writing back would disturb the trials.
                os.fsync(devices)
                os.fsync(memory)
            unfinished.rename(template)
        finally:
            self.remove_unfinished()

    def _remove_least_used(self) -> None:
        for template in sorted(self._folder.iterdir(), key=lambda path: path.stat().st_mtime_ns)[:-KEPT]:
            self._remove(template)

    def _remove(self, template: Path) -> None:
        if template.exists():
            template.rename(self._folder / f"{_UNFINISHED}{template.name}")  # never leave half of one
            self.remove_unfinished()
