"""Leaked sandboxes and a `stop` that hangs, as a person at a terminal meets them."""

import os
import signal
import sqlite3
from contextlib import closing

import psutil
import pytest

from tests.support.browser import assert_usable
from tests.support.gated import add_command_backend
from tests.support.residue import is_running
from tests.support.servers import wait_until

MEASURE = ("measure", "--scenario=warm", "--trials=2")
HANG_UNTIL_MENDED = '[ -e ../mended ] || { echo $$ >> ../hung; exec sleep 600; }; rm -rf "$1"'


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_leaks_are_shown_with_the_results_and_removed_at_the_next_start(installation, tmp_path, page):
    folder = tmp_path / "sandboxes"
    add_command_backend(installation, "leaky", folder, list=None, stop='[ -e ../mended ] && rm -rf "$1"')
    report = installation.run(*MEASURE, "leaky", status=1)
    assert f"3 sandboxes could not be removed: {', '.join(names_in(folder))}" in " ".join(
        report.stdout.split()
    )
    assert "envtax backend sweep leaky" in report.stderr
    assert sorted(installation.run("backend", "sweep", "leaky", status=1).stdout.split()) == names_in(folder)

    page.goto(site := installation.web().url)
    assert page.get_by_text("3 sandboxes leaked").count()
    page.goto(f"{site}/runs/{report.stdout.split()[1]}/")
    assert all(page.get_by_text(name).count() for name in names_in(folder))
    assert_usable(page)

    (tmp_path / "mended").touch()
    assert installation.json(*MEASURE, "process")["leaked"] == {}
    assert names_in(folder) == []


def test_names_are_given_when_they_are_forgotten_or_their_backend_is_removed(installation, tmp_path):
    folder = tmp_path / "sandboxes"
    add_command_backend(installation, "leaky", folder, list=None, stop="exit 1")
    assert installation.json(*MEASURE, "leaky", status=1)["leaked"] == {"leaky": 3}
    said = installation.run("backend", "remove", "leaky").stderr
    assert all(name in said for name in names_in(folder))
    add_command_backend(installation, "leaky", folder, list=None, stop="exit 1")
    assert sorted(installation.run("backend", "sweep", "leaky", "--forget").stdout.split()) == names_in(
        folder
    )
    assert installation.run("backend", "sweep", "leaky").stdout == ""


@pytest.mark.parametrize(
    "command",
    [(*MEASURE, "hanging"), ("backend", "check", "hanging"), ("up", "--port=0"), ("worker",)],
    ids=lambda words: words[0],
)
def test_ctrl_c_says_what_it_waits_for_and_a_second_stops_waiting(installation, tmp_path, command):
    folder, hung = tmp_path / "sandboxes", tmp_path / "hung"
    add_command_backend(installation, "hanging", folder, list=None, stop=HANG_UNTIL_MENDED)
    if command[0] in ("up", "worker"):
        installation.run(*MEASURE, "hanging", "--queue")
    process = installation.start(*command)
    wait_until(hung.exists, "a stop to hang")
    os.killpg(process.pid, signal.SIGINT)
    wait_until(lambda: "hanging: waiting for the removal of 1 sandbox" in process.log.read_text(), "a word")
    stops = [psutil.Process(int(pid)) for pid in hung.read_text().split() if psutil.pid_exists(int(pid))]
    os.killpg(process.pid, signal.SIGINT)

    assert process.wait(60) != 0
    assert "could not be removed" not in process.log.read_text()  # as it would say at the end of its wait
    assert "Traceback" not in process.log.read_text()
    wait_until(lambda: not any(map(is_running, stops)), "the hung programs to end")
    assert len(names_in(folder)) == 1
    (tmp_path / "mended").touch()
    installation.run(*MEASURE, "process")
    assert names_in(folder) == []
    with closing(sqlite3.connect(installation.home / "envtax.sqlite3")) as database:
        assert not database.execute("SELECT 1 FROM measurements_run WHERE status = 'running'").fetchall()
