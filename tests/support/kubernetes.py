"""Drives the private cluster as its administrator, and makes drivers for it."""

import json
import subprocess
from contextlib import ExitStack, closing
from secrets import token_hex

import psutil
import pytest

from tests.support.sandboxes import add_small_image
from workers.drivers.contract import Site
from workers.host.engines.cluster import kubernetes_tools
from workers.probes.backend.bench import BackendSpec


def options_for(cluster, **changes):
    return {"kubeconfig": str(cluster.kubeconfig), "store_address": cluster.store_address} | changes


def kubectl(cluster, *arguments, check=True, given=None):
    state = cluster.kubeconfig.parent
    files = (f"--kubeconfig={state}/admin.kubeconfig", f"--cache-dir={state}/kubectl")
    command = [kubernetes_tools() / "bin/kubectl", *files, *arguments]
    done = subprocess.run(command, input=given and json.dumps(given), capture_output=True, text=True)
    assert not (check and done.returncode), done.stderr
    return done.stdout


def processes_of(cluster):
    """All that its keeper has started."""
    folder = str(cluster.kubeconfig.parents[1])
    found = (each for each in psutil.process_iter(["cmdline"]) if folder in (each.info["cmdline"] or ()))
    return {process for keeper in found for process in (keeper, *keeper.children(recursive=True))}


@pytest.fixture
def pods(cluster, tmp_path, empty_library, own_store):
    """Call it with options to change. The driver's `image` is a small one, which it has not prepared."""
    address, image = own_store.listen(cluster.store_address), add_small_image(empty_library)
    with ExitStack() as drivers:

        def open_driver(memory_mb=512, **changes):
            site = Site(
                tmp_path / "site", empty_library.folder, f"envtax-{token_hex(4)}-", address, 1, memory_mb, 8
            )
            driver = BackendSpec("pods", "kubernetes", options_for(cluster, **changes), site).open_driver()
            driver.image = image
            drivers.enter_context(closing(driver))
            drivers.callback(lambda: [driver.destroy(name) for name in driver.leftovers()])
            return driver

        yield open_driver
