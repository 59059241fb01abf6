"""A cold start beside warm sandboxes, and what a sandbox costs the host, on every driver that can."""

import os
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.drivers.test_every_driver import OPTIONS
from tests.support.sandboxes import add_small_image, output, skip_unless_available, start
from workers.drivers.contract import Ability
from workers.probes.backend.bench import BackendSpec

MB = 10**6
FILLER_BYTES = 2 * MB
SEEN_BY_THE_HOST = [
    "eager",
    "dsec-style",
    "dsec-style-pool",
    "weenv-style",
    "agentenv-style",
    "docker",
    "gvisor",
]
HOLD_MEMORY = "x=0123456789; for i in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21; do x=$x$x; done"
SPIN = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"


@pytest.fixture
def driver(request, make_site, empty_library, own_store):
    kind, options = OPTIONS[request.param]
    site = make_site(library=empty_library.folder, store=own_store.address)
    with closing(
        BackendSpec(request.param, kind, options(request.getfixturevalue), site).open_driver()
    ) as made:
        skip_unless_available(made.check)
        filler = os.urandom(FILLER_BYTES)
        made.prepare(add_small_image(empty_library, lambda layer: layer.add_bytes("filler", filler)))
        yield made


def mounts_of_children():
    return sum(Path(f"/proc/{each.pid}/mounts").read_text().count("/stage/") for each in node_processes())


def node_processes():
    children = psutil.Process().children()
    return [each for each in children if each.is_running() and "node_server" in " ".join(each.cmdline())]


@pytest.mark.slow
@pytest.mark.parametrize("driver", SEEN_BY_THE_HOST, indirect=True)
def test_each_cold_copy_is_fetched_and_usage_follows_the_work(driver, own_store, empty_library):
    def fetched_by(name):
        before = own_store.bytes_served()
        driver.create(name)
        output(driver, name, "cat /filler > /dev/null")
        return own_store.bytes_served() - before

    def held():
        driver.settle()
        return (
            mounts_of_children(),
            len(list(empty_library.blobs.folder.glob("sha256/*"))),
            driver.disk_bytes(),
        )

    warm, *others = (f"{driver.site.prefix}{number}" for number in range(4))
    fetched_by(warm)
    before = held()
    for name in others[:2]:
        driver.make_cold(name)
        assert fetched_by(name) >= FILLER_BYTES
    assert fetched_by(others[2]) == 0
    for name in others:
        driver.destroy(name)
        driver.remove_cold_copy(name)
    assert held() == pytest.approx(before, rel=0.1)

    idle = driver.usage(warm)
    output(driver, warm, f"{HOLD_MEMORY}; {SPIN}; cat /filler /filler /filler > made")
    busy = driver.usage(warm)
    assert busy.peak_memory_bytes - idle.peak_memory_bytes > 15 * MB
    assert busy.cpu_seconds - idle.cpu_seconds > 0.03
    if "writes in memory" in driver.describe().treatments:
        assert busy.bytes_written < MB
    else:
        assert busy.bytes_written - idle.bytes_written == pytest.approx(3 * FILLER_BYTES, rel=0.1)
    assert driver.usage(start(driver)).peak_memory_bytes < busy.peak_memory_bytes - 10 * MB


@pytest.mark.slow
@pytest.mark.parametrize("driver", ["podman"], indirect=True)
def test_podman_claims_no_figure_that_it_cannot_give(driver):
    assert "never fetch a layer that they already have" in driver.why_not(Ability.COLD_COPY)
    usage = driver.usage(start(driver))
    assert (usage.peak_memory_bytes > 0, usage.bytes_written, driver.disk_bytes()) == (True, None, None)
