"""A log that arrives in a request. Its file is kept only while it is read."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from measurements.jobs.rollout import label
from measurements.jobs.scratch import scratch_folder
from measurements.jobs.storing import Audited, audit_logs
from measurements.models import Token

# In bytes, a file's name has at most 255.
LONGEST_FILE_NAME = 60


class Readable(Protocol):
    def read(self, size: int = ..., /) -> bytes: ...


@contextmanager
def on_disk(file_name: str, content: Readable) -> Iterator[Path]:
    name = label(file_name).replace("/", " ").strip(". ")[-LONGEST_FILE_NAME:] or "log"
    with scratch_folder() as folder:
        with (path := folder / name).open("wb") as file:
            shutil.copyfileobj(content, file)
        yield path


def audit_upload(file_name: str, content: Readable, name: str = "", token: Token | None = None) -> Audited:
    with on_disk(file_name, content) as path:
        return audit_logs([path], name, token, shown_from=path.parent)
