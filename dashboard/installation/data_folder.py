"""Makes the data folder, and the secret in it, on first use, and keeps other users out."""

import secrets
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from measurements.errors import InputError


def open_data_folder(folder: Path) -> Path:
    folder = folder.expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot use {folder} as the data folder (ENVTAX_HOME): {error.strerror}") from None
    return folder


def keep_database_private(path: Path) -> None:
    """Its folder may have been there before, open to all. SQLite gives later journals the same mode."""
    for ending in ("", "-wal", "-shm"):
        with suppress(FileNotFoundError, PermissionError):  # it is another user's, who chose to share it
            Path(f"{path}{ending}").chmod(0o600)


def stored_secret(path: Path) -> str:
    with FileLock(path.with_suffix(".lock")):
        if not path.exists() or not path.stat().st_size:
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()
