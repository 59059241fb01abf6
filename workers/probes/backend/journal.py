"""The names of a backend's sandboxes that were requested and are not known to be gone.

Where the driver cannot list its sandboxes, this file is the only way to find them again.
"""

from collections.abc import Collection
from contextlib import suppress

from workers.drivers.contract import Site


class Journal:
    def __init__(self, site: Site) -> None:
        self._file = site.folder / "requested-sandboxes"
        self._hung_mark = site.folder / "sweep-hung"
        self._prefix = site.prefix

    @property
    def last_sweep_hung(self) -> bool:
        return self._hung_mark.exists()

    def note_sweep(self, hung: bool) -> None:
        with suppress(OSError):  # without the mark, the next sweep only waits longer
            if hung:
                self._hung_mark.touch()
            else:
                self._hung_mark.unlink(missing_ok=True)

    def names(self) -> list[str]:
        words = self._file.read_text().split() if self._file.exists() else []
        return [name for name in dict.fromkeys(words) if name.startswith(self._prefix)]

    def add(self, names: Collection[str]) -> None:
        if not names:
            return
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with self._file.open("a") as file:
            file.writelines(f"\n{name}" for name in names)

    def remove(self, gone: Collection[str]) -> None:
        if not gone:
            return
        if not (kept := [name for name in self.names() if name not in gone]):
            self._file.unlink(missing_ok=True)
            return
        with suppress(OSError):  # on a full disk the longer list stands, which loses nothing
            draft = self._file.with_suffix(".new")
            draft.write_text("\n".join(kept))
            draft.replace(self._file)
