"""Folders that other users of this host cannot enter, whatever the data folder allows."""

from pathlib import Path


def make_private(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
