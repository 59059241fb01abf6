"""Moves files and output between this host and a sandbox, and proves that they arrived unchanged."""

import hashlib
import os
import re
import shlex
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from workers.drivers.contract import Unsupported
from workers.host.file_commands import last_words
from workers.probes.timing.exit_statuses import NOT_RUN
from workers.probes.timing.operation import Operation
from workers.probes.timing.proof import OUR_FOLDER, fresh_number
from workers.probes.timing.trial import Trial

# Each line of numbered output has nine digits and a newline.
LINE_BYTES = 10
FIRST_LINE = 100_000_000

_FOLDER = re.compile(rb"^folder=(/.*?)\r?$", re.MULTILINE)
_DIGEST = re.compile(rb"^([0-9a-f]{64}) +\*?(\S+)\r?$", re.MULTILINE)


async def upload_files(trial: Trial, metric: str, size: int, count: int = 1) -> None:
    """One timed call for each file."""
    async with _folders(trial, metric) as (ours, theirs):
        names = list(map(str, range(count)))
        for name in names:
            (ours / name).write_bytes(os.urandom(size))
        upload = partial(trial.driver.upload, trial.name)
        sent = {
            name: await trial.time((metric,), partial(upload, ours / name, f"{theirs}/{name}"))
            for name in names
        }
        _require_same(trial, sent, ours, await _digests(trial, theirs), "the upload")


async def download_files(trial: Trial, metric: str, size: int, count: int = 1) -> None:
    async with _folders(trial, metric) as (ours, theirs):
        names = list(map(str, range(count)))
        make = f"for n in {' '.join(names)}; do head -c {size} /dev/urandom > $n || exit; done"
        await _prepare(trial, f"cd {shlex.quote(theirs)} && {make}")
        made, download = await _digests(trial, theirs), partial(trial.driver.download, trial.name)
        got = {
            name: await trial.time((metric,), partial(download, f"{theirs}/{name}", ours / name))
            for name in names
        }
        _require_same(trial, got, ours, made, "the download")


def fresh_lines(size: int) -> range:
    """The numbers that fill `size` bytes of output, one to a line."""
    first = FIRST_LINE + fresh_number()
    return range(first, first + size // LINE_BYTES)


def holds_lines(output: bytes, lines: range) -> bool:
    """Whole and in order. A tool may add words of its own around them, or end lines in its own way."""
    return " ".join(map(str, lines)).encode() in b" ".join(output.split())


async def write_lines(trial: Trial, lines: range) -> str:
    """Into a file in the sandbox. Returns the command that prints it."""
    file = f"{OUR_FOLDER}/.envtax-output"
    await _prepare(trial, f"seq {lines[0]} {lines[-1]} > {file}")
    return f"cat {file}"


@asynccontextmanager
async def _folders(trial: Trial, name: str) -> AsyncIterator[tuple[Path, str]]:
    """An empty folder on this host, and the absolute path of one in the sandbox."""
    folder = f"{OUR_FOLDER}/.envtax-{name}"
    answer = await _prepare(
        trial, f'mkdir {folder} && cd {folder} && sha256sum /dev/null && echo "folder=$PWD"'
    )
    if not (found := _FOLDER.search(answer)):
        trial.fail("the sandbox did not say where its working folder is")
    with tempfile.TemporaryDirectory(prefix="envtax-", ignore_cleanup_errors=True) as ours:
        yield Path(ours), os.fsdecode(found[1])


async def _prepare(trial: Trial, command: str) -> bytes:
    purpose = "the sandbox could not be made ready for a transfer"
    result = await trial.ask(command, purpose)
    if result.exit_code in NOT_RUN:
        raise Unsupported(
            f"its image lacks a program that is required to check the transfer: {last_words(result.output)}"
        )
    if result.exit_code:
        trial.fail(f"{purpose}: {last_words(result.output)}")
    return result.output


async def _digests(trial: Trial, folder: str) -> dict[str, str]:
    output = (
        await trial.ask(
            f"cd {shlex.quote(folder)} && sha256sum *", "the files' digests could not be computed"
        )
    ).output
    return {os.fsdecode(name): digest.decode() for digest, name in _DIGEST.findall(output)}


def _require_same(
    trial: Trial, moved: dict[str, Operation], ours: Path, theirs: dict[str, str], what: str
) -> None:
    def arrived(name: str) -> bool:
        return name in theirs and (ours / name).is_file()

    def is_same(name: str) -> bool:
        with (ours / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == theirs[name]

    checks: dict[str, Callable[[str], bool]] = {"no file arrived": arrived, "its digest is wrong": is_same}
    for fault, holds in checks.items():
        if failed := [operation for name, operation in moved.items() if not holds(name)]:
            trial.fail(f"{what} reported success, but {fault}", failed)
