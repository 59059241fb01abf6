import gzip
import os
import pty
import re
import select
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from django.core.management import call_command
from filelock import FileLock

from tests.support.archives import file, saved_files, tar, tar_of

TWO_LAYERS = tar_of(saved_files(tar(file("a")), tar(file("b"))))


@pytest.fixture
def envtax(tmp_path):
    environment = {"PATH": os.defpath, "ENVTAX_HOME": str(tmp_path / "home"), "TERM": "xterm"}

    def run(*arguments, stderr=subprocess.PIPE):
        command = [sys.executable, Path(__file__).parents[2] / "manage.py", "image", *arguments]
        return subprocess.run(
            command, env=environment, cwd=tmp_path, stdout=subprocess.PIPE, stderr=stderr, text=True
        )

    return run


def test_an_image_is_added_listed_and_removed(envtax, tmp_path):
    (tmp_path / "task.tar").write_bytes(tar_of(saved_files(tar(file("a", b"abc")))))
    added = envtax("add", "task", "task.tar")
    _, row = added.stdout.splitlines()
    assert row.split()[:4] == ["task", "1", "3", "B"]
    _, standard, task = envtax("list").stdout.splitlines()
    assert (standard, task.split()) == ("standard  built on first use", row.split())
    assert envtax("remove", "task").returncode == 0
    assert not list((tmp_path / "home/images/blobs").glob("*/*"))


def test_a_bad_source_is_one_line_and_status_2(envtax):
    refused = envtax("add", "task", "absent.tar")
    assert (refused.returncode, refused.stdout) == (2, "")
    [line] = refused.stderr.splitlines()
    assert "'absent.tar': there is no such file" in line


@pytest.fixture
def add(settings, tmp_path):
    """`image add`, in this process."""
    settings.IMAGE_LIBRARY = tmp_path / "images"

    def run(archive):
        (tmp_path / "task.tar").write_bytes(archive)
        call_command("image", "add", "task", str(tmp_path / "task.tar"))

    return run


def test_a_log_gets_each_step_and_standard_output_only_the_result(add, capsys):
    add(gzip.compress(TWO_LAYERS))

    result, log = capsys.readouterr()
    assert [line.partition(" (")[0] for line in log.splitlines()] == [
        "Decompressing the archive",
        *(f"{verb} layer {number} of 2" for verb in ("Reading", "Rewriting") for number in (1, 2)),
        "Compressing and storing 20.5 kB",
    ]
    assert [line.split()[:2] for line in result.splitlines()] == [["image", "layers"], ["task", "2"]]


def test_a_step_that_lasts_is_logged_while_it_lasts(add, settings, monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as log, os.fdopen(writing, "w") as stderr, ThreadPoolExecutor() as pool:
        monkeypatch.setattr(sys, "stderr", stderr)
        with FileLock(settings.IMAGE_LIBRARY / "lock"):
            adding = pool.submit(add, TWO_LAYERS)
            assert select.select([log], [], [], 60)[0]
            first = log.readline()
        adding.result()

    assert first.startswith("Waiting for another command")


@pytest.mark.slow
def test_a_terminal_shows_each_step(envtax, tmp_path):
    (tmp_path / "task.tar").write_bytes(TWO_LAYERS)
    screen, terminal = pty.openpty()

    with ThreadPoolExecutor() as pool:
        shown = pool.submit(read_screen, screen)
        added = envtax("add", "task", "task.tar", stderr=terminal)
        os.close(terminal)

    assert re.search(r"Reading layer 2 of 2.*Compressing and storing", shown.result(), re.DOTALL)
    assert added.stdout.splitlines()[1].split()[:2] == ["task", "2"]


def read_screen(screen):
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as file, suppress(OSError):  # which is how a terminal ends
        while block := file.read(4096):
            shown += block
    return shown.decode()
