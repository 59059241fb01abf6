"""Commands that move a file through a sandbox's standard input or output, and so as the sandbox's user."""

import shlex
from pathlib import Path

from workers.host.errors import DriverError
from workers.host.exec_result import ExecResult

QUOTED_CHARACTERS = 300


def write_command(source: Path, target: str) -> str:
    """It counts the bytes, because not every connection can close its input and keep its output.

    The `exit` keeps the shell, and so its output, open. Once that closes, containerd cuts the input short.
    """
    return f"head -c {source.stat().st_size} > {shlex.quote(target)}; exit $?"


def read_command(source: str) -> str:
    return f"cat {shlex.quote(source)}"


def last_words(output: bytes) -> str:
    return output.decode(errors="replace").strip()[-QUOTED_CHARACTERS:]


def require_exit_0(result: ExecResult, what: str) -> bytes:
    """Returns its output."""
    if result.exit_code != 0:
        said = last_words(result.output)
        raise DriverError(f"{what} exited with status {result.exit_code}: {said}".removesuffix(": "))
    return result.output
