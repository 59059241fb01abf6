"""Where a namespace backend's sandboxes write, and that none of it stays."""

import tempfile
from pathlib import Path

import psutil
import pytest

from tests.support.residue import is_running
from tests.support.sandboxes import add_small_image, output, start
from tests.support.servers import wait_until
from workers.drivers.contract import Treatment
from workers.drivers.reference.namespaces import writes

# Deeper than Python's recursion limit, below a folder that nobody may read.
AWKWARD_TREE = (
    f"mkdir -p /tree/{'d/' * 1200} && echo deep >/tree/{'d/' * 1200}file && /bin/busybox chmod 0 /tree"
)


@pytest.fixture
def small(empty_library, own_store):
    return add_small_image(empty_library), own_store


def on_disk(driver):
    if Treatment.WRITES_IN_MEMORY in driver.describe().treatments:
        pytest.skip("the tests' folder cannot hold a writable layer")
    return driver


def layers(driver):
    return list((driver.site.folder / "writes").iterdir())


@pytest.mark.parametrize("backend", ["eager", "dsec-style", "dsec-style-pool", "weenv-style"])
def test_a_file_may_be_larger_than_the_memory_limit(backend, prepared, small, tmp_path):
    driver = on_disk(prepared(backend, *small, folder=tmp_path / "a, b: c", memory_mb=64))
    name = start(driver)
    output(driver, name, "/bin/busybox dd if=/dev/zero of=/large bs=1000000 count=80")
    [large] = driver.site.folder.glob("writes/*/upper/large")
    assert large.stat().st_size == 80_000_000 > driver.site.memory_mb << 20
    driver.destroy(name)
    assert not large.parents[1].exists()
    driver.close()
    assert layers(driver) == []


def test_teardown_removes_a_deep_and_unreadable_tree(prepared, small):
    driver = on_disk(prepared("eager", *small))
    output(driver, name := start(driver), AWKWARD_TREE)
    driver.destroy(name)
    assert layers(driver) == []


@pytest.mark.parametrize("backend", ["eager", "weenv-style"])
def test_the_keeper_removes_the_writes_of_a_killed_launcher(backend, prepared, small):
    driver = on_disk(prepared(backend, *small))
    output(driver, start(driver), AWKWARD_TREE)
    [launcher] = psutil.Process(driver._node.pid).children()
    launcher.kill()
    wait_until(lambda: layers(driver) == [], "the writes to go")


def test_the_next_run_removes_the_writes_of_a_node_that_was_killed_whole(prepared, small):
    driver = on_disk(prepared("eager", *small))
    output(driver, name := start(driver), "echo left >/behind")
    keeper = psutil.Process(driver._node.pid)
    [launcher] = keeper.children()
    keeper.kill()
    launcher.kill()
    wait_until(lambda: not is_running(launcher), "the node to end")
    successor = type(driver)(driver.options, driver.site)
    assert (successor.leftovers(), len(layers(driver))) == ([name], 1)
    successor.destroy(name)
    assert (successor.leftovers(), layers(driver)) == ([], [])


def assert_writes_in_memory(driver):
    assert output(driver, start(driver), "echo kept >/file; cat /file") == "kept"
    assert Treatment.WRITES_IN_MEMORY in driver.describe().treatments
    assert layers(driver) == []


def test_a_data_folder_in_memory_is_reported(prepared, small):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        driver = prepared("eager", *small, folder=Path(folder))
        assert_writes_in_memory(driver)
        driver.close()


def test_a_disk_that_overlayfs_refuses_is_not_used(prepared, small, monkeypatch):
    monkeypatch.setattr(writes, "python_succeeds", lambda code: False)
    assert_writes_in_memory(prepared("eager", *small))
