"""A folder for logs while they are read. They hold prompts and output, so it must not outlive its process."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_REMOVE_WHEN_INPUT_ENDS = 'trap "" HUP INT TERM; read _; rm -rf -- "$0"'


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A shell removes it once our pipe closes, which happens even after `kill -9`."""
    folder = tempfile.mkdtemp(prefix="envtax-logs-")
    remover = ["/bin/sh", "-c", _REMOVE_WHEN_INPUT_ENDS, folder]
    with subprocess.Popen(remover, stdin=subprocess.PIPE, start_new_session=True):
        yield Path(folder)
