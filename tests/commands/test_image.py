import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.archives import file, saved_files, tar, tar_of


@pytest.fixture
def envtax(tmp_path):
    environment = {"PATH": os.defpath, "ENVTAX_HOME": str(tmp_path / "home")}

    def run(*arguments):
        command = [sys.executable, Path(__file__).parents[2] / "manage.py", "image", *arguments]
        return subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_an_image_is_added_listed_and_removed(envtax, tmp_path):
    (tmp_path / "task.tar").write_bytes(tar_of(saved_files(tar(file("a", b"abc")))))
    added = envtax("add", "task", "task.tar")
    assert added.stdout.split()[:6] == ["task", "1", "layer", "3", "B", "unpacked"]
    standard, task = envtax("list").stdout.splitlines()
    assert (standard, task.split()) == ("standard  built on first use", added.stdout.split())
    assert envtax("remove", "task").returncode == 0
    assert not list((tmp_path / "home/images/blobs").glob("*/*"))


def test_a_bad_source_is_one_line_and_status_2(envtax):
    refused = envtax("add", "task", "absent.tar")
    assert (refused.returncode, refused.stdout) == (2, "")
    [line] = refused.stderr.splitlines()
    assert "'absent.tar': there is no such file" in line
