"""Copies files into a sandbox through `exec`, and proves by their digests that they arrived."""

import hashlib
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from workers.drivers.contract import AnyDriver, DriverError, ExecResult
from workers.host.file_commands import last_words
from workers.probes.suites.copied_files import CopiedFile, Moment

# Linux allows 128 KiB in one argument, and a backend may quote a command again on its way.
MOST_COMMAND_BYTES = 60_000
# Escaped, a byte takes up to four.
PIECE_BYTES = 12_000
# What `sha256sum` prints beside a name. Counting it keeps the output under `OUTPUT_LIMIT` too.
OUTPUT_PER_FILE = 70
NOT_COPIED = "the suite's files could not be copied in"

_ESCAPED = [
    chr(byte) if 32 <= byte < 127 and chr(byte) not in "'\\%-" else f"\\{byte:03o}" for byte in range(256)
]
_DIGEST = re.compile(rb"^\\?([0-9a-f]{64}) ", re.MULTILINE)


class Delivery:
    """The files for one point of an episode. Its commands are made once, and serve every sandbox."""

    def __init__(self, files: Sequence[CopiedFile]) -> None:
        self._digests = {file.target: hashlib.sha256(file.content).hexdigest().encode() for file in files}
        folders = sorted({str(PurePosixPath(target).parent) for target in self._digests} - {".", "/"})
        # A step may have left a link or a read-only file in a target's place.
        self._clear = [*_on_paths("mkdir -p", folders), *_on_paths("rm -f", self._digests)]
        self._write = list(_packed((piece for file in files for piece in _pieces(file)), " && "))
        self._allow = list(_on_paths("chmod 755", (file.target for file in files if file.executable)))
        self._prove = list(_on_paths("sha256sum", self._digests, OUTPUT_PER_FILE))

    def copy_into(self, driver: AnyDriver, name: str) -> str:
        """Returns what went wrong in the sandbox, or a blank. It raises where the driver does."""
        for command in self._clear:
            if (result := driver.exec(name, command)).exit_code:
                return _refusal(command, result)
        if fault := self._send(driver, name):
            return fault
        output = b""
        for command in (*self._allow, *self._prove):
            if (result := driver.exec(name, command)).exit_code:
                return _refusal(command, result)
            output += result.output
        arrived = dict(zip(self._digests, _DIGEST.findall(output), strict=False))
        damaged = [target for target, digest in self._digests.items() if arrived.get(target) != digest]
        return f"{NOT_COPIED}: {damaged[0]} arrived with the wrong digest" if damaged else ""

    def _send(self, driver: AnyDriver, name: str) -> str:
        """Faults are public and these commands hold the files, so nothing that may repeat one is quoted."""
        for command in self._write:
            try:
                status = driver.exec(name, command).exit_code
            except Exception as error:
                raise DriverError(f"the driver raised {type(error).__name__} while writing them") from None
            if status:
                return f"{NOT_COPIED}: writing ended with status {status}; is the target read-only or full?"
        return ""


def deliveries_of(files: Sequence[CopiedFile]) -> dict[Moment, Delivery]:
    moments = dict.fromkeys(file.before for file in files)
    return {moment: Delivery([file for file in files if file.before == moment]) for moment in moments}


def _refusal(command: str, result: ExecResult) -> str:
    said = last_words(result.output)
    return f"{NOT_COPIED}: {command.split()[0]} exited with status {result.exit_code}: {said}".rstrip(": ")


def _word(path: str) -> str:
    """No program takes it for an option, or for its input."""
    return shlex.quote(path if path.startswith("/") else f"./{path}")


def _on_paths(program: str, paths: Iterable[str], extra_bytes: int = 0) -> Iterator[str]:
    return (f"{program} {words}" for words in _packed(map(_word, paths), " ", extra_bytes))


def _pieces(file: CopiedFile) -> Iterator[str]:
    content = file.content
    for start in range(0, len(content) or 1, PIECE_BYTES):
        text = "".join(map(_ESCAPED.__getitem__, content[start : start + PIECE_BYTES]))
        yield f"printf '{text}' >> {_word(file.target)}"


def _packed(parts: Iterable[str], between: str, extra_bytes: int = 0) -> Iterator[str]:
    """As few commands as will do, counting `extra_bytes` more for each part."""
    batch: list[str] = []
    size = 0
    for part in parts:
        length = len(part.encode()) + len(between) + extra_bytes
        if batch and size + length > MOST_COMMAND_BYTES:
            yield between.join(batch)
            batch, size = [], 0
        batch.append(part)
        size += length
    if batch:
        yield between.join(batch)
