"""Serves plotly.js from the plotly package, and none of the data that lies beside it."""

from collections.abc import Iterable
from importlib.resources import files
from typing import Any

from django.contrib.staticfiles.finders import BaseFinder
from django.core.files.storage import FileSystemStorage

SCRIPT = "plotly.min.js"


class _PlotlyStorage(FileSystemStorage):
    prefix = "plotly"


class PlotlyFinder(BaseFinder):
    def __init__(self) -> None:
        self.storage = _PlotlyStorage(str(files("plotly") / "package_data"))

    def find(self, path: str, find_all: bool = False, **kwargs: Any) -> Any:
        if path != f"{self.storage.prefix}/{SCRIPT}":
            return []
        return [self.storage.path(SCRIPT)] if find_all else self.storage.path(SCRIPT)

    def list(self, ignore_patterns: Iterable[str] | None) -> Iterable[tuple[str, FileSystemStorage]]:
        return [(SCRIPT, self.storage)]
