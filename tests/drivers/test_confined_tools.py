"""Bubblewrap and Apptainer have the limits and the writable layer that the reference backends have."""

import pickle
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.drivers.test_every_driver import GREEDY_CHILD
from tests.drivers.test_namespace_endings import HOLDER, alive
from tests.support.residue import cgroups_named
from tests.support.sandboxes import add_small_image, output, start
from tests.support.servers import wait_until
from tests.support.tools import apptainer_program
from workers.drivers.contract import Treatment
from workers.host.cgroups import Group
from workers.host.hierarchies import Hierarchies, groups_of, read

each_tool = pytest.mark.parametrize("tool", ["bubblewrap", "apptainer"])


@pytest.fixture
def ready(prepared, empty_library, own_store):
    def prepare(tool, program=None, **site):
        options = {"program": program or apptainer_program()} if tool == "apptainer" else {}
        return prepared(tool, add_small_image(empty_library), own_store, options, **site)

    return prepare


@pytest.fixture
def cgroups():
    if not ((found := Hierarchies.find()).cpu and found.memory):
        pytest.skip("this user may not set limits")
    return found.enable().without_freezer()


def cpu_quota(process):
    folders = groups_of(f"/proc/{process.pid}", seen_by="/proc/self")
    return read(folders["cpu"], "cpu.cfs_quota_us") if "cpu" in folders else read(folders[""], "cpu.max")


def running(*command):
    return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == list(command)]


@each_tool
def test_commands_are_limited_and_files_go_to_disk(tool, ready, cgroups, tmp_path):
    driver = ready(tool, cpus=0.5, memory_mb=96, folder=tmp_path / "a b")
    said = driver.describe()
    assert (said.cpus, said.memory_mb) == (0.5, 96)
    name = start(driver)
    output(driver, name, f"/bin/busybox sh -c 'sleep 600; :' {name} >/dev/null 2>&1 &")
    wait_until(lambda: running("/bin/busybox", "sh", "-c", "sleep 600; :", name), "the command")
    assert cpu_quota(running("/bin/busybox", "sh", "-c", "sleep 600; :", name)[0]).split()[0] == "50000"
    assert "child ended with 137" in output(driver, name, GREEDY_CHILD)
    assert driver.memory_kills(name) == 1

    assert Treatment.WRITES_IN_MEMORY not in said.treatments
    output(driver, name, "/bin/busybox dd if=/dev/zero of=/tmp/large bs=1000000 count=120")
    [large] = driver.site.folder.glob(f"*/{name}/upper/tmp/large")
    assert large.stat().st_size == 120_000_000
    driver.destroy(name)
    assert (driver.leftovers(), list(driver.site.folder.glob(f"*/{name}"))) == ([], [])


def test_an_instance_that_apptainer_moves_to_its_own_cgroup_is_limited(ready, cgroups, make_site, tmp_path):
    """It does so under systemd. Here a wrapper does."""
    (elsewhere := Group(cgroups, make_site().prefix)).make()
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(f'#!/bin/sh\nexec {shlex.join([*elsewhere.entering(), apptainer_program()])} "$@"\n')
    wrapper.chmod(0o755)
    driver = ready("apptainer", str(wrapper), cpus=0.5)
    try:
        name = start(driver)
        [instance] = map(psutil.Process, Group(cgroups, name).pids())
        assert cpu_quota(instance).split()[0] == "50000"
    finally:
        driver.close()
        elsewhere.remove()


@each_tool
def test_without_cgroups_or_a_disk_it_runs_and_says_so(tool, ready, monkeypatch):
    monkeypatch.setattr(Hierarchies, "find", classmethod(lambda cls: cls()))
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        driver = ready(tool, folder=Path(folder))
        said, name = driver.describe(), start(driver)
        assert output(driver, name, "echo kept >/file; cat /file") == "kept"
        assert (said.cpus, said.memory_mb, driver.memory_kills(name)) == (None, None, None)
        assert Treatment.WRITES_IN_MEMORY in said.treatments
        driver.close()


ORDINARY_USER = """
import pickle, sys
from pathlib import Path
driver_type, options, site, image = pickle.loads(bytes.fromhex(sys.argv[1]))
driver, name = driver_type(options, site), site.prefix + "a"
driver.check()
driver.prepare(image)
driver.create(name)
driver.upload(name, Path("/etc/passwd"), "/sent")
print(driver.exec(name, "id -u; mkdir -p /shut/in && /bin/busybox chmod 0 /shut").output.decode(), end="")
print(*(path.name for path in site.folder.glob("writes/*/upper/sent")))
driver.destroy(name)
print(driver.leftovers())
driver.close()
"""


def test_bubblewrap_writes_to_disk_for_an_ordinary_user(ready, empty_library):
    (driver := ready("bubblewrap")).close()
    arguments = pickle.dumps((type(driver), driver.options, driver.site, *empty_library.images())).hex()
    command = ["unshare", "--map-user=1000", "--map-group=1000", sys.executable, "-c", ORDINARY_USER]
    assert subprocess.check_output([*command, arguments], text=True) == "0\nsent\n[]\n"


@each_tool
def test_a_sandbox_cannot_read_our_environment(tool, ready, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "ours-alone")
    driver = ready(tool)
    assert b"ours-alone" not in driver.exec(start(driver), "cat /proc/*/environ").output


@each_tool
def test_nothing_outlives_a_killed_driver(tool, ready, empty_library):
    onlooker = ready(tool)
    onlooker.close()
    site, [image] = onlooker.site, empty_library.images()
    arguments = pickle.dumps((type(onlooker), onlooker.options, site, image)).hex()
    command = [sys.executable, "-c", HOLDER, arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        try:
            assert holder.stdout.readline() == "holding\n"
            assert onlooker.leftovers() == [site.prefix + "a", site.prefix + "b"]
            processes = psutil.Process(holder.pid).children(recursive=True)
            processes += map(psutil.Process, Group(Hierarchies.find(), site.prefix + "a").pids())
        finally:
            holder.kill()
    wait_until(lambda: not any(map(alive, processes)), "every process to end")
    assert [*onlooker.leftovers(), *cgroups_named(site.prefix), *site.folder.glob(f"*/{site.prefix}*")] == []
