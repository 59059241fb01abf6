import os
import subprocess
import tarfile

import pytest

from workers.host.errors import Unavailable
from workers.images import standard
from workers.images.unpack import unpack_layer

FIX = "s/Span(last.start, span.end)/Span(last.start, max(last.end, span.end))/"


@pytest.fixture(scope="module")
def entries(library, standard_image):
    found = {}
    for layer in standard_image.layers:
        with tarfile.open(library.blob_path(layer.digest)) as tar:
            found |= {entry.name: entry for entry in tar}
    return found


def test_it_has_three_layers_and_250_mb_of_files(standard_image, entries):
    assert len(standard_image.layers) == 3
    assert standard_image.unpacked_bytes == sum(entry.size for entry in entries.values()) >= 250 * 2**20


def test_it_has_a_shell_git_and_compiled_python(entries):
    assert {"usr/bin/sh", "usr/bin/git", "usr/bin/python3", "usr/bin/sed", "usr/bin/make"} <= entries.keys()
    assert any("/unittest/__pycache__/case." in name for name in entries)


def test_it_holds_none_of_this_machines_settings(entries):
    outside = {
        name
        for name, entry in entries.items()
        if entry.isreg() and not name.startswith(("usr/", "workspace/"))
    }
    assert outside == {"etc/passwd", "etc/group", "etc/hosts", "etc/nsswitch.conf"}
    assert {(entry.uid, entry.gid) for entry in entries.values()} == {(0, 0)}


def test_its_repository_fails_its_tests_until_one_line_is_fixed(library, standard_image, tmp_path):
    unpack_layer(library.blob_path(standard_image.layers[1].digest), tmp_path)

    def run(*command):
        return subprocess.run(
            command, cwd=tmp_path / "workspace", capture_output=True, env={"PATH": os.defpath}
        )

    assert run("git", "status", "--porcelain").stdout == b""
    assert b"FAILED (failures=2)" in run("python3", "-m", "unittest").stderr
    run("sed", "-i", FIX, "timeslots/schedule.py")
    assert run("python3", "-m", "unittest").returncode == 0
    assert run("git", "diff", "--numstat").stdout == b"1\t1\ttimeslots/schedule.py\n"


def test_a_machine_without_dpkg_is_told_to_add_an_image(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable, match="no dpkg") as refusal:
        standard.build_standard(tmp_path)
    assert "envtax image add" in refusal.value.remedy


def test_a_missing_package_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(standard, "TOOLKIT_PACKAGES", ("make", "not-a-package"))
    with pytest.raises(Unavailable) as refusal:
        standard.build_standard(tmp_path)
    assert refusal.value.remedy == "sudo apt-get install not-a-package"
