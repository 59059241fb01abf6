import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psutil
import pytest

from tests.support.sandboxes import output
from tests.support.servers import wait_until
from workers.drivers.contract import DriverError, Options, Site
from workers.drivers.reference.agentenv_style import AgentenvStyleDriver
from workers.drivers.reference.microvm import node
from workers.drivers.reference.microvm.processes import running_guests

KEEP_A_SECRET = (
    "mkfifo ask; (secret=$(od -An -N8 -tx8 /dev/urandom); while :; do cat ask; echo $secret >told; done) "
    ">/dev/null 2>&1 & mkfifo told"
)
ASK_THE_SECRET = ": >ask; cat told"
# Unseeded copies would walk one sequence at different paces, so look for any draw in common.
RANDOM_DRAWS = "dd if=/dev/urandom bs=8 count=64 status=none | od -An -tx8"


@pytest.fixture(scope="module")
def prepared(library, store, standard_image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site") / ('long, "odd" folder ' * 8)
    site = Site(folder, library.folder, f"envtax-{secrets.token_hex(4)}-", store.address)
    driver = AgentenvStyleDriver(Options(), site)
    try:
        driver.check()
        driver.prepare(standard_image)
        yield driver
    finally:
        driver.close()


@pytest.fixture
def driver(prepared):
    yield prepared
    for name in prepared.leftovers():
        prepared.destroy(name)


@pytest.fixture
def names(driver):
    return [f"{driver.site.prefix}{secrets.token_hex(4)}" for _ in range(16)]


def test_a_cold_start_fetches_a_little_every_time_and_a_warm_one_nothing(
    driver, names, store, standard_image
):
    def fetched(name):
        before = store.bytes_served()
        driver.create(name)
        assert output(driver, name, "echo $((6 * 7))") == "42"
        driver.destroy(name)
        return store.bytes_served() - before

    for name in names[:2]:
        driver.drop_cache()
        assert 0 < fetched(name) < 0.05 * standard_image.unpacked_bytes
    assert fetched(names[2]) == 0


def test_copies_of_one_snapshot_draw_different_random_bytes(driver, names):
    parent, *children = names[:3]
    driver.create(parent)
    output(driver, parent, RANDOM_DRAWS)
    snapshot = driver.snapshot(parent)
    for child in children:
        driver.restore(snapshot, child)
    draws = {draw for name in names[:3] for draw in output(driver, name, RANDOM_DRAWS).split()}
    assert len(draws) == 3 * 64


def test_a_restored_guest_has_the_hosts_time(driver, names):
    before = time.time()
    driver.create(names[0])
    assert before <= float(output(driver, names[0], "date +%s.%N")) <= time.time() + 0.5


def test_a_running_process_survives_pause_snapshot_and_forks_of_forks(driver, names):
    parent, child, grandchild, copy = names[:4]
    driver.create(parent)
    output(driver, parent, KEEP_A_SECRET)
    secret = output(driver, parent, ASK_THE_SECRET)
    assert len(secret) == 16

    driver.pause(parent)
    assert driver.leftovers() == [parent]
    assert driver.memory_bytes(parent) is None
    with pytest.raises(DriverError, match="paused"):
        driver.exec(parent, ":")
    driver.resume(parent)
    driver.fork(parent, child)
    driver.fork(child, grandchild)
    driver.restore(driver.snapshot(grandchild), copy)

    for name in names[:4]:
        output(driver, name, f"echo {name} >>writes")
    for name in names[:4]:
        assert output(driver, name, f"{ASK_THE_SECRET} writes").split() == [secret, name]


def test_a_snapshot_goes_with_its_sandbox_and_its_copy_lives_on(driver, names):
    driver.create(names[0])
    snapshot = driver.snapshot(names[0])
    driver.restore(snapshot, names[1])
    driver.destroy(names[0])
    with pytest.raises(DriverError, match="no snapshot"):
        driver.restore(snapshot, names[2])
    assert output(driver, names[1], "echo alive") == "alive"


def test_a_full_boot_is_a_new_kernel_that_can_be_forked(driver, names):
    booted_at = "stat -c %y /dev/null"
    for name in names[:2]:
        driver.create(name)
    driver.set_full_boot(True)
    try:
        driver.create(names[2])
    finally:
        driver.set_full_boot(False)
    driver.fork(names[2], names[3])
    restored, restored_too, booted, forked = (output(driver, name, booted_at) for name in names[:4])
    assert restored == restored_too != booted == forked


def test_a_cold_burst_of_sixteen_shares_its_template(driver, names):
    def start(name):
        driver.create(name)
        return output(driver, name, f"echo {name}")

    start(names[0])
    alone = driver.memory_bytes(names[0])
    driver.destroy(names[0])
    driver.drop_cache()
    with ThreadPoolExecutor(len(names)) as pool:
        assert list(pool.map(start, names)) == names
    assert driver.leftovers() == sorted(names)
    assert 0 < driver.memory_bytes(names[0]) < alone


def test_a_command_can_reopen_its_output_and_signal_its_group(driver, names):
    driver.create(names[0])
    assert output(driver, names[0], "echo a >/dev/stdout; echo b >/dev/stderr") == "a\nb"
    assert driver.exec(names[0], "kill 0").exit_code != 0
    driver.fork(names[0], names[1])
    assert output(driver, names[1], "echo alive") == "alive"


def test_a_command_that_kills_everything_fails_instead_of_hanging(driver, names):
    driver.create(names[0])
    with pytest.raises(DriverError, match="shell has exited"):
        driver.exec(names[0], "kill -9 -1; sleep 1")


def test_destroy_ends_a_boot(driver, names):
    driver.set_full_boot(True)
    try:
        with ThreadPoolExecutor(1) as pool:
            booting = pool.submit(driver.create, names[0])
            wait_until(driver.leftovers, "the guest's process")
            driver.destroy(names[0])
            with pytest.raises(DriverError, match="destroyed"):
                booting.result()
    finally:
        driver.set_full_boot(False)
    assert driver.leftovers() == []


def test_a_restore_starts_its_own_qemu_as_a_full_boot_does(driver, names):
    driver.settle()
    waiting = {child.pid for child in psutil.Process().children()}
    driver.create(names[0])
    assert running_guests(driver.site.prefix)[names[0]] not in waiting


def test_a_guest_outlives_the_thread_that_made_it(driver, names):
    maker = threading.Thread(target=driver.create, args=[names[0]])
    maker.start()
    maker.join()
    assert output(driver, names[0], "echo alive") == "alive"


def test_a_new_driver_clears_up_only_its_own_prefix(driver, names):
    driver.create(names[0])
    stranger = AgentenvStyleDriver(Options(), replace(driver.site, prefix="envtax-other-"))
    assert stranger.leftovers() == []
    stranger.destroy(names[0])

    successor = AgentenvStyleDriver(Options(), driver.site)
    assert successor.leftovers() == [names[0]]
    successor.destroy(names[0])
    assert successor.leftovers() == []
    driver.destroy(names[0])


def test_publish_makes_the_template_but_leaves_the_new_layer_to_be_fetched(
    driver, names, library, store, standard_image, monkeypatch
):
    monkeypatch.setattr(node, "kvm_works", lambda *_: pytest.fail("a run must not try KVM again"))
    templates = driver.site.folder / "templates"
    before = set(templates.iterdir())
    changed = library.with_changed_top_layer(standard_image, token := secrets.token_hex(8))
    try:
        assert 0 < driver.publish(changed) < standard_image.unpacked_bytes / 2
        published = set(templates.iterdir())
        driver.prepare(changed)
        assert set(templates.iterdir()) == published > before
        driver.create(names[0])
        output(driver, names[0], "cat /dev/null")
        served = store.bytes_served()
        assert output(driver, names[0], "cat /envtax-update") == token
        assert store.bytes_served() > served
    finally:
        driver.destroy(names[0])
        driver.prepare(standard_image)
        driver.forget(changed)
        library.discard(changed)
    assert set(templates.iterdir()) == before
