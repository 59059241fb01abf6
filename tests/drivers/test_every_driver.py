"""What every driver must do beyond `backend check`. In one test, so that each backend is prepared once."""

import os
from collections import Counter
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.drivers.test_conformance import BACKENDS
from tests.probes import test_carry_over as carrying
from tests.probes import test_copied_files as copying
from tests.probes.test_transfer import EVERY_TRIAL, FILES, SMALL
from tests.support.agents import both_scenarios, first_lines
from tests.support.probing import probe
from tests.support.sandboxes import add_small_image, output, skip_unless_available, start
from workers.drivers.contract import Ability, Treatment
from workers.probes.backend.bench import BackendSpec
from workers.probes.events import NotSupported

OPTIONS = {name: (driver, options) for name, (driver, options, _) in BACKENDS.items()} | {
    "podman-resident": ("docker", lambda get: {"host": get("podman_host"), "resident_shell": True}),
    "gvisor-resident": (
        "docker",
        lambda get: {"host": get("docker_host"), "runtime": "runsc", "resident_shell": True},
    ),
}
REFERENCE_NAMESPACES = {"eager", "dsec-style", "dsec-style-pool", "weenv-style"}
SEEN_BY_THE_HOST = REFERENCE_NAMESPACES | {"agentenv-style", "docker", "gvisor"}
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
MB = 10**6
FILLER_BYTES = 2 * MB
HOLD_MEMORY = "x=0123456789; for i in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21; do x=$x$x; done"
SPIN = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"
# It doubles a string until the kernel kills it. The step itself succeeds.
GREEDY_CHILD = "/bin/busybox sh -c 'x=x; while :; do x=$x$x; done'; echo child ended with $?"


@pytest.mark.parametrize("backend", OPTIONS)
def test_a_prepared_backend(backend, request, make_site, empty_library, own_store):
    kind, options = OPTIONS[backend]
    site = make_site(library=empty_library.folder, store=own_store.address, memory_mb=192)
    image = add_small_image(empty_library, lambda layer: layer.add_bytes("filler", os.urandom(FILLER_BYTES)))
    with closing(BackendSpec(backend, kind, options(request.getfixturevalue), site).open_driver()) as driver:
        skip_unless_available(driver.check)
        driver.prepare(image)
        says_how_it_is_treated(backend, driver)
        if backend in SEEN_BY_THE_HOST:
            warm = start(driver)
            fetches_each_cold_copy(driver, warm, own_store, empty_library)
            gives_usage_that_follows_the_work(driver, warm)
        if backend == "podman":
            claims_no_figure_that_podman_cannot_give(driver)
        tells_of_signals_and_memory_kills(backend, driver)
        if backend in BACKENDS:
            outcome = probe(driver, SMALL | rollout_with_files(), [image], own_store, warm_up=0)
            assert outcome.errors == set()
            delivers_files_and_carries_steps_over(outcome)
            moves_files_and_output(backend, outcome)


def says_how_it_is_treated(backend, driver):
    said = driver.describe()
    treatments = set(said.treatments)
    if backend in REFERENCE_NAMESPACES | {"bubblewrap", "apptainer"}:
        treatments.discard(Treatment.WRITES_IN_MEMORY)  # that depends on the disk
    assert treatments == TREATMENTS.get(backend, {Treatment.RESIDENT_SHELL})
    assert said.isolation == ISOLATION.get(backend, "shared-kernel")


def fetches_each_cold_copy(driver, warm, store, library):
    def fetched_by(name):
        before = store.bytes_served()
        driver.create(name)
        output(driver, name, "cat /filler > /dev/null")
        return store.bytes_served() - before

    def held():
        driver.settle()
        return mounts_of_nodes(), len(list(library.blobs.folder.glob("sha256/*"))), driver.disk_bytes()

    others = [f"{driver.site.prefix}{number}" for number in range(3)]
    output(driver, warm, "cat /filler > /dev/null")
    before = held()
    for name in others[:2]:
        driver.make_cold(name)
        assert fetched_by(name) >= FILLER_BYTES
    assert fetched_by(others[2]) == 0
    for name in others:
        driver.destroy(name)
        driver.remove_cold_copy(name)
    assert held() == pytest.approx(before, rel=0.1)


def mounts_of_nodes():
    children = psutil.Process().children()
    nodes = [each for each in children if each.is_running() and "node_server" in " ".join(each.cmdline())]
    return sum(Path(f"/proc/{each.pid}/mounts").read_text().count("/stage/") for each in nodes)


def gives_usage_that_follows_the_work(driver, name):
    idle = driver.usage(name)
    output(driver, name, f"{HOLD_MEMORY}; {SPIN}; cat /filler /filler /filler > made")
    busy = driver.usage(name)
    assert busy.peak_memory_bytes - idle.peak_memory_bytes > 15 * MB
    assert busy.cpu_seconds - idle.cpu_seconds > 0.03
    if Treatment.WRITES_IN_MEMORY in driver.describe().treatments:
        assert busy.bytes_written < MB
    else:
        assert busy.bytes_written - idle.bytes_written == pytest.approx(3 * FILLER_BYTES, rel=0.1)
    other = start(driver)
    assert driver.usage(other).peak_memory_bytes < busy.peak_memory_bytes - 10 * MB
    for each in (name, other):
        driver.destroy(each)


def claims_no_figure_that_podman_cannot_give(driver):
    assert "never fetch a layer that they already have" in driver.why_not(Ability.COLD_COPY)
    usage = driver.usage(name := start(driver))
    assert (usage.peak_memory_bytes > 0, usage.bytes_written, driver.disk_bytes()) == (True, None, None)
    driver.destroy(name)


def tells_of_signals_and_memory_kills(backend, driver):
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
        driver.destroy(other)
    driver.destroy(name)


def rollout_with_files():
    """The tests of `files` and of `carry_over` show that an episode does the same."""
    agent = both_scenarios(
        steps=copying.STEPS + carrying.STEPS,
        verifier=f"{copying.VERIFIER} && {carrying.VERIFIER}",
        files=copying.FILES,
        carry_over=True,
        reward="any",
    )
    return {"rollouts": agent["rollouts"]}


def delivers_files_and_carries_steps_over(outcome):
    steps = outcome.samples("step")
    assert first_lines(steps) == copying.PRINTED + carrying.PRINTED
    assert [each.exit_code for each in steps] == [0, 0, 0, 3, 0]
    assert [each.reward for each in outcome.samples("verify")] == [1]


def moves_files_and_output(backend, outcome):
    can_move = backend not in ("command", "agentenv-style")
    metrics = Counter(each.metric for each in outcome.samples(scenario="transfer"))
    assert metrics == EVERY_TRIAL | (FILES if can_move else {})
    assert [set(each.metrics) for each in outcome.of_kind(NotSupported)] == ([] if can_move else [set(FILES)])
