"""However a namespace backend or its store ends, calls return and nothing is left."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.residue import cgroups_named
from tests.support.sandboxes import add_small_image, output, start
from tests.support.servers import wait_until
from workers.drivers.contract import DriverError
from workers.images.store import Link, Store

each_backend = pytest.mark.parametrize("backend", ["eager", "dsec-style", "weenv-style"])

HOLDER = """
import pickle, sys, threading
from workers.drivers.contract import Ability
kind, options, site, image = pickle.loads(bytes.fromhex(sys.argv[1]))
driver = kind(options, site)
def start():
    driver.prepare(image)
    if not driver.why_not(Ability.QUOTA):
        driver.set_elastic_quota(True)
    for name in "ab":
        driver.create(site.prefix + name)
short_lived = threading.Thread(target=start)
short_lived.start()
short_lived.join()
driver.exec(site.prefix + "a", "sleep 600 &")
if not driver.why_not(Ability.PAUSE):
    driver.pause(site.prefix + "a")
driver.settle()
print("holding", flush=True)
if sys.stdin.readline() == "close\\n":
    driver.close()
    print("closed", flush=True)
    sys.stdin.read()
driver.exec(site.prefix + "b", "sleep 600")
"""


def loop_devices(image_library):
    """Those that show one of this library's blobs."""
    blobs = [blob.name for blob in image_library.blobs.folder.glob("sha256/*")]
    found = []
    for backing in Path("/sys/block").glob("loop*/loop/backing_file"):
        try:
            text = backing.read_text()
        except OSError:  # someone else's, detached meanwhile
            continue
        found += [backing.parts[3] for blob in blobs if blob in text]
    return found


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("ending", ["close", "kill"])
@pytest.mark.parametrize("backend", ["eager", "dsec-style-pool", "weenv-style"])
def test_nothing_outlives_the_driver(backend, ending, prepared, empty_library, own_store):
    image = add_small_image(
        empty_library, lambda layer: layer.add_bytes("unique", own_store.address.encode())
    )
    onlooker = prepared(backend, image, own_store)
    onlooker.close()
    site = onlooker.site

    def traces():
        mounts = [line for line in Path("/proc/mounts").read_text().splitlines() if str(site.folder) in line]
        return [
            *filter(alive, processes),
            *mounts,
            *cgroups_named(site.prefix),
            *site.folder.glob("writes/*"),
            *loop_devices(empty_library),
            *onlooker.leftovers(),
        ]

    command = [
        sys.executable,
        "-c",
        HOLDER,
        pickle.dumps((type(onlooker), onlooker.options, site, image)).hex(),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        try:
            assert holder.stdout.readline() == "holding\n"
            processes = psutil.Process(holder.pid).children(recursive=True)
            assert {site.prefix + "a", site.prefix + "b"} <= set(onlooker.leftovers())
            assert bool(loop_devices(empty_library)) == (backend == "dsec-style-pool")
            print(ending, file=holder.stdin, flush=True)
            if ending == "close":
                assert holder.stdout.readline() == "closed\n"
                assert traces() == []
        finally:
            holder.kill()
    wait_until(lambda: traces() == [], "every trace to go")


def test_a_new_driver_finds_and_destroys_only_its_own_backend_s_sandboxes(prepared, empty_library, own_store):
    image = add_small_image(empty_library)
    ours, theirs = prepared("eager", image, own_store), prepared("eager", image, own_store)
    our_name, their_name = start(ours), start(theirs)
    new = type(ours)(ours.options, ours.site)
    assert new.leftovers() == [our_name]
    for name in (our_name, our_name, their_name):
        new.destroy(name)
    new.close()
    assert new.leftovers() == ours.leftovers() == []
    assert output(theirs, their_name, "echo alive") == "alive"


@each_backend
def test_destroy_ends_a_blocked_command_and_its_children(backend, prepared, empty_library, own_store):
    driver = prepared(backend, add_small_image(empty_library), own_store)
    name = start(driver)

    def sleepers():
        found = []
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                found += [process] * (process.cmdline() == ["sleep", "612"])
        return found

    with ThreadPoolExecutor() as pool:
        blocked = pool.submit(driver.exec, name, "/bin/busybox sh -c 'sleep 612' & sleep 612")
        wait_until(lambda: len(sleepers()) == 2, "both children")
        children = sleepers()
        driver.destroy(name)
        assert not any(map(alive, children))
        assert isinstance(blocked.exception(), DriverError)


@each_backend
def test_destroy_ends_a_start_that_waits_for_the_store(backend, prepared, empty_library):
    with Store(empty_library.folder, Link(20_000)) as slow, ThreadPoolExecutor() as pool:
        driver = prepared(backend, add_small_image(empty_library), slow)
        name = driver.site.prefix + "a"
        blocked = pool.submit(driver.create, name)
        wait_until(slow.bytes_served, "the fetch to begin")
        driver.destroy(name)
        assert isinstance(blocked.exception(), DriverError)
        assert driver.leftovers() == []
        driver.close()


@each_backend
def test_a_start_fails_with_the_cause_while_a_blob_is_missing(backend, prepared, empty_library, own_store):
    driver = prepared(backend, add_small_image(empty_library), own_store)
    blobs = empty_library.blobs.folder
    aside = blobs.rename(blobs.with_name("aside"))
    with pytest.raises(DriverError, match=r"sha256:\w+ from the store"):
        start(driver)
    assert driver.leftovers() == []
    aside.rename(blobs)
    assert output(driver, start(driver), "echo back") == "back"
