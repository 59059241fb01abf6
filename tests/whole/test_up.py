import os
import signal
import socket
import sqlite3
from contextlib import closing

import pytest

from tests.support.residue import processes_of, residue_of
from tests.support.servers import wait_until
from workers.drivers.registry import BUILT_IN_BACKENDS


def query(installation, sql):
    with closing(sqlite3.connect(installation.home / "envtax.sqlite3", timeout=30)) as database, database:
        return database.execute(sql).fetchall()


@pytest.mark.skipif(os.geteuid() != 0, reason="a private engine and most reference backends need root")
def test_the_first_start_measures_every_backend_and_ctrl_c_leaves_nothing(installation, library):
    installation.share_images(library)
    up = installation.up("--private-docker")

    def rounds_done():
        assert up.poll() is None, up.log.read_text()
        return query(installation, "SELECT 1 FROM measurements_run WHERE rounds_done >= 2 OR finished_at")

    wait_until(rounds_done, "two rounds", seconds=400)
    wait_until(lambda: list(installation.home.glob("backends/*/requested-sandboxes")), "a trial")
    seen = processes_of(installation)
    os.killpg(up.pid, signal.SIGINT)
    assert up.wait(120) == 0, up.log.read_text()

    assert residue_of(installation, seen) == []
    assert not list(installation.home.glob("docker/data/containers/*"))
    assert query(installation, "SELECT status, needs_sweep FROM measurements_run") == [("interrupted", 0)]
    rows = installation.export()
    assert {row["backend"] for row in rows} == set(BUILT_IN_BACKENDS)
    assert {row["error"] for row in rows} == {""}
    assert "Traceback" not in up.log.read_text()


def test_a_second_up_is_refused_and_a_killed_one_takes_its_children(installation):
    up = installation.up("--no-measure")
    assert "already running" in installation.run("up", "--port", "0", status=2).stderr
    wait_until(lambda: query(installation, "SELECT 1 FROM measurements_worker"), "the worker to register")
    assert query(installation, "SELECT 1 FROM measurements_run") == []
    assert "docker cannot run: no container engine" in up.log.read_text()
    up.kill()
    wait_until(lambda: not residue_of(installation), "its children to end")


def test_a_port_in_use_is_refused_in_one_line(installation):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = installation.run("up", "--port", taken.getsockname()[1], status=2)
    assert "Address already in use" in done.stderr
