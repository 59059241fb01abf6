"""What every driver says of a killed process, and of how its backend is treated."""

from contextlib import closing

import pytest

from tests.drivers.test_conformance import BACKENDS
from tests.support.sandboxes import add_small_image, output, skip_unless_available, start
from workers.drivers.contract import Treatment
from workers.probes.backend.bench import BackendSpec

OPTIONS = {name: (driver, options) for name, (driver, options, _) in BACKENDS.items()} | {
    "podman-resident": ("docker", lambda get: {"host": get("podman_host"), "resident_shell": True}),
    "gvisor-resident": (
        "docker",
        lambda get: {"host": get("docker_host"), "runtime": "runsc", "resident_shell": True},
    ),
}
CANNOT_SEE_KILLS = {"process", "command", "e2b", "gvisor", "gvisor-resident"}
TREATMENTS = {
    **dict.fromkeys(["process", "command", "docker", "gvisor", "podman", "apptainer"], frozenset()),
    "e2b": {Treatment.TEARDOWN_ACKNOWLEDGED},
    "dsec-style-pool": {Treatment.RESIDENT_SHELL, Treatment.SPARE_PROCESS},
    "agentenv-style": {Treatment.RESIDENT_SHELL, Treatment.WRITES_IN_MEMORY},
}
ISOLATION = {
    **dict.fromkeys(["command", "e2b"]),
    **dict.fromkeys(["gvisor", "gvisor-resident"], "user-space-kernel"),
    "process": "none",
    "agentenv-style": "virtual-machine",
}
# It doubles a string until the kernel kills it. The step itself succeeds.
GREEDY_CHILD = "/bin/busybox sh -c 'x=x; while :; do x=$x$x; done'; echo child ended with $?"


@pytest.mark.parametrize("backend", OPTIONS)
def test_signals_memory_kills_and_treatments(backend, request, make_site, empty_library, own_store):
    kind, options = OPTIONS[backend]
    site = make_site(library=empty_library.folder, store=own_store.address, memory_mb=192)
    with closing(BackendSpec(backend, kind, options(request.getfixturevalue), site).open_driver()) as driver:
        skip_unless_available(driver.check)
        driver.prepare(add_small_image(empty_library))
        treatments = set(driver.describe().treatments)
        if kind in ("eager", "dsec-style", "dsec-style-pool", "weenv-style", "bubblewrap", "apptainer"):
            treatments.discard(Treatment.WRITES_IN_MEMORY)  # that depends on the disk
        assert treatments == TREATMENTS.get(backend, {Treatment.RESIDENT_SHELL})
        assert driver.describe().isolation == ISOLATION.get(backend, "shared-kernel")

        name = start(driver)
        for signal in (9, 15, 11):
            assert driver.exec(name, f"kill -{signal} $$").exit_code == 128 + signal
        assert output(driver, name, "echo alive") == "alive"

        if backend in CANNOT_SEE_KILLS or driver.describe().memory_mb is None:
            assert driver.memory_kills(name) is None
        else:
            other = start(driver)
            assert driver.memory_kills(name) == 0
            assert "child ended with 137" in output(driver, name, GREEDY_CHILD)
            assert (driver.memory_kills(name), driver.memory_kills(other)) == (1, 0)
        driver.destroy(name)
