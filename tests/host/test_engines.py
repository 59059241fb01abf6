"""A private engine leaves nothing behind, however its owner ends."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.support.archives import busybox_layer, saved_files, tar_of
from workers.drivers.contract import Unavailable
from workers.host.engines import private as engines
from workers.host.engines.client import connect

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="a private engine needs root")

OWNER = """
import pathlib, sys
from tests.support import engines
with getattr(engines, sys.argv[1])(pathlib.Path(sys.argv[2])) as address:
    print(address, flush=True)
    sys.stdin.read()
"""


def start_owner(engine, folder):
    command = [sys.executable, "-c", OWNER, engine, folder]
    owner = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    return owner, owner.stdout.readline().strip()


def start_paused_container(address):
    with closing(connect(address)) as engine:
        list(engine.load_image(tar_of(saved_files(busybox_layer(), tags=["small:1"]))))
        host_config = engine.create_host_config(network_mode="none")
        container = engine.create_container("small:1", ["sleep", "999"], host_config=host_config)["Id"]
        engine.start(container)
        engine.pause(container)
    return container


def traces(address, folder):
    run_folder = Path(address.removeprefix("unix://")).parent
    cgroups = [path for path, _, _ in os.walk("/sys/fs/cgroup") if run_folder.name in path]
    mounts = [line for line in Path("/proc/self/mounts").read_text().splitlines() if str(folder) in line]
    return [*cgroups, *mounts, *filter(Path.exists, [run_folder])]


@pytest.mark.parametrize(
    ("engine", "ending"), [("private_docker", "kill"), ("private_podman", "communicate")]
)
def test_nothing_outlives_the_owner_even_a_paused_container(engine, ending, tmp_path):
    folder = tmp_path / ("a long name " * 10).strip()
    owner, address = start_owner(engine, folder)
    with owner:
        container = start_paused_container(address)
        assert any(container in trace for trace in map(str, traces(address, folder)))
        processes = psutil.Process(owner.pid).children(recursive=True)
        assert "sleep" in [process.name() for process in processes]
        getattr(owner, ending)()
    assert not psutil.wait_procs(processes, timeout=60)[1]
    assert traces(address, folder) == []


def test_a_folder_is_recovered_after_its_keeper_was_killed_too(tmp_path):
    owner, address = start_owner("private_docker", tmp_path)
    with owner:
        start_paused_container(address)
        psutil.Process(owner.pid).children()[0].kill()
        owner.kill()
    assert traces(address, tmp_path)
    with engines.private_docker(tmp_path) as again, closing(connect(again)) as engine:
        assert engine.inspect_image("small:1")
        assert engine.containers() == []
    assert traces(address, tmp_path) == []


def test_an_engine_that_cannot_start_says_why(tmp_path):
    (tmp_path / "data").write_text("a file where its folder should be")
    with pytest.raises(Unavailable, match=r"did not start: .*/data"), engines.private_docker(tmp_path):
        pass
