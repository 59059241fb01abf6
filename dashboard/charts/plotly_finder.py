"""Serves plotly.js from the plotly package, gzipped, and none of the data that lies beside it."""

import gzip
from collections.abc import Iterable
from importlib.metadata import version
from importlib.resources import files
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.contrib.staticfiles.finders import BaseFinder
from django.core.files.storage import FileSystemStorage

SCRIPT = "plotly.min.js"
GZIPPED = f"{SCRIPT}.gz"


class _PlotlyStorage(FileSystemStorage):
    prefix = "plotly"


def _storage() -> _PlotlyStorage:
    """WhiteNoise looks for a .gz beside the file, and the package's own folder is not ours to write in."""
    folder = settings.ENVTAX_HOME / "static" / f"plotly-{version('plotly')}"
    folder.mkdir(parents=True, exist_ok=True)
    for name in (SCRIPT, GZIPPED):
        if not (folder / name).exists():
            script = (files("plotly") / "package_data" / SCRIPT).read_bytes()
            partial = folder / uuid4().hex  # another web process may be doing the same
            partial.write_bytes(gzip.compress(script, compresslevel=6) if name == GZIPPED else script)
            partial.replace(folder / name)
    return _PlotlyStorage(folder)


class PlotlyFinder(BaseFinder):
    def find(self, path: str, find_all: bool = False, **kwargs: Any) -> Any:
        if path != f"{_PlotlyStorage.prefix}/{SCRIPT}":
            return []
        found = _storage().path(SCRIPT)
        return [found] if find_all else found

    def list(self, ignore_patterns: Iterable[str] | None) -> Iterable[tuple[str, FileSystemStorage]]:
        storage = _storage()
        return [(SCRIPT, storage), (GZIPPED, storage)]
