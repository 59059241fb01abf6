"""What is particular to the docker driver. The conformance test holds the rest."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from tests.support.archives import add_layers, busybox_layer, file, saved_files, tar, tar_of
from workers.drivers.contract import OUTPUT_LIMIT, Ability, DriverError, Unavailable, Unsupported
from workers.drivers.docker.driver import DockerDriver, DockerOptions
from workers.host.engines.client import connect
from workers.images.store import Link, Store

on_both_engines = pytest.mark.parametrize("host", ["docker_host", "podman_host"], indirect=True)


@pytest.fixture
def host(request):
    return request.getfixturevalue(getattr(request, "param", "docker_host"))


@pytest.fixture
def engine(host):
    with closing(connect(host)) as client:
        yield client


@pytest.fixture
def image(empty_library):
    return add_layers(empty_library, busybox_layer(), tar(file("top", random.Random(0).randbytes(50_000))))


@pytest.fixture
def make_driver(host, make_site, empty_library, own_store):
    with ExitStack() as stack:

        def make(name="a", store=own_store, **options):
            site = make_site(name, library=empty_library.folder, store=store.address, prefix=f"own-{name}-")
            return stack.enter_context(closing(DockerDriver(DockerOptions(host=host, **options), site)))

        yield make


@pytest.fixture
def driver(make_driver, image):
    prepared = make_driver()
    prepared.prepare(image)
    return prepared


def bytes_to_start(driver, store):
    before = store.bytes_served()
    driver.create(f"{driver.site.prefix}start")
    driver.destroy(f"{driver.site.prefix}start")
    return store.bytes_served() - before


def layer_bytes(image):
    return sum(layer.size for layer in image.layers)


@on_both_engines
def test_cold_is_cold_though_another_backend_shares_the_engine(
    driver, make_driver, image, own_store, empty_library
):
    other = make_driver("b")
    other.prepare(add_layers(empty_library, busybox_layer(), name="same-base"))
    assert bytes_to_start(driver, own_store) == 0
    driver.drop_cache()
    driver.prepare(image)
    assert bytes_to_start(driver, own_store) >= layer_bytes(image)
    driver.drop_cache()
    assert bytes_to_start(other, own_store) >= image.layers[0].size


@on_both_engines
def test_concurrent_cold_starts_share_one_pull(driver, image, own_store):
    driver.drop_cache()
    before = own_store.bytes_served()
    with ThreadPoolExecutor() as pool:
        list(pool.map(driver.create, ["own-a-1", "own-a-2", "own-a-3"]))
    assert (own_store.bytes_served() - before) // layer_bytes(image) == 1


@on_both_engines
def test_a_users_tag_is_never_removed(driver, image, engine):
    engine.tag(engine.inspect_image(driver.site.reference(image))["Id"], "users/own", "1")
    try:
        with pytest.raises(Unsupported, match="users/own:1"):
            driver.drop_cache()
        driver.close()
        assert engine.inspect_image("users/own:1")
    finally:
        engine.remove_image("users/own:1")


@on_both_engines
def test_a_new_instance_clears_up_after_a_run_that_died(make_driver, image, engine, empty_library):
    before = engine.images(quiet=True, all=True)
    with Store(empty_library.folder) as earlier_store:
        died = make_driver(store=earlier_store)
        died.prepare(image)
        died.create("own-a-1")
        died.restore(died.snapshot("own-a-1"), "own-a-2")
    successor = make_driver()
    assert sorted(successor.leftovers()) == ["own-a-1", "own-a-2"]
    assert make_driver("b").leftovers() == []
    successor.close()
    assert successor.leftovers() == []
    assert engine.images(quiet=True, all=True) == before


@on_both_engines
def test_a_sandbox_has_its_size_and_no_network(driver):
    driver.create("own-a-1")
    limits = "cd /sys/fs/cgroup; cat memory.max cpu.max memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us"
    assert {b"536870912", b"100000"} <= set(driver.exec("own-a-1", limits).output.split())
    assert driver.exec("own-a-1", "cat /proc/net/route").output.count(b"\n") <= 1
    assert (driver.describe().cpus, driver.describe().memory_mb) == (1, 512)
    assert 100_000 < driver.memory_bytes("own-a-1") < 100_000_000


@on_both_engines
def test_only_the_end_of_long_output_is_kept(driver):
    driver.create("own-a-1")
    result = driver.exec("own-a-1", "cat /bin/busybox; echo the end; exit 3")
    assert (result.exit_code, len(result.output), result.output[-8:]) == (3, OUTPUT_LIMIT, b"the end\n")


def test_a_published_layer_is_all_that_the_next_start_fetches(
    driver, image, empty_library, own_store, engine
):
    before = engine.images(quiet=True)
    changed = empty_library.with_changed_top_layer(image, "token")
    published = driver.publish(changed)
    driver.prepare(changed)
    assert changed.layers[1].size < published <= bytes_to_start(driver, own_store) < image.layers[0].size
    driver.prepare(image)
    driver.forget(changed)
    assert engine.images(quiet=True) == before


def test_a_snapshot_goes_with_the_last_sandbox_that_needs_it(driver, engine):
    driver.create("own-a-1")
    snapshot = driver.snapshot("own-a-1")
    driver.restore(snapshot, "own-a-2")
    driver.destroy("own-a-1")
    assert snapshot in engine.images(quiet=True)
    driver.destroy("own-a-2")
    assert snapshot not in engine.images(quiet=True)


def test_destroy_ends_a_start_that_is_still_pulling(make_driver, image, empty_library):
    with Store(empty_library.folder, Link.parse("8Mbit/s")) as slow, ThreadPoolExecutor() as pool:
        driver = make_driver(store=slow)
        driver.prepare(image)
        driver.drop_cache()
        before = slow.bytes_served()
        starting = pool.submit(driver.create, "own-a-1")
        while slow.bytes_served() == before and not starting.done():
            time.sleep(0.001)
        driver.destroy("own-a-1")
        with pytest.raises(DriverError, match="destroyed while it started"):
            starting.result()
        assert driver.leftovers() == []


def test_its_own_image_needs_no_store_and_stays_in_the_engine(make_driver, image, engine):
    list(engine.load_image(tar_of(saved_files(busybox_layer(), tags=["users/task:1"], Cmd=["absent"]))))
    driver = make_driver(image="users/task:1")
    driver.prepare(image)
    driver.create("own-a-1")
    assert driver.exec("own-a-1", "ls /top").exit_code == 1
    assert not driver.uses_store and "own image" in driver.why_not(Ability.DROP_CACHE)
    driver.close()
    assert engine.remove_image("users/task:1")


def test_gvisor_is_confirmed_from_inside(make_driver, image):
    driver = make_driver(runtime="runsc")
    driver.check()
    driver.prepare(image)
    assert "runsc (gVisor)" in driver.describe().version
    assert driver.leftovers() == []


@pytest.mark.parametrize("host", ["podman_host"], indirect=True)
def test_a_runtime_that_the_engine_would_ignore_is_refused(make_driver, image):
    driver = make_driver(runtime="runsc")
    with pytest.raises(Unavailable, match="every container in runc"):
        driver.check()
    with pytest.raises(Unavailable, match="not in gVisor"):
        driver.prepare(image)


def test_ssh_without_paramiko_says_what_to_install(make_site, monkeypatch):
    monkeypatch.delattr("docker.api.client.SSHHTTPAdapter", raising=False)  # so nothing is contacted
    with pytest.raises(Unavailable, match="needs paramiko") as problem:
        DockerDriver(DockerOptions(host="ssh://engine.invalid"), make_site()).check()
    assert "docker[ssh]" in problem.value.remedy


def test_an_unknown_runtime_is_named(make_driver):
    with pytest.raises(Unavailable, match="no runtime called 'absent'"):
        make_driver(runtime="absent").check()


def test_the_built_in_backend_follows_docker_host(make_site, monkeypatch, tmp_path, docker_host):
    driver = DockerDriver(DockerOptions(), make_site())
    monkeypatch.setenv("DOCKER_HOST", docker_host)
    driver.check()
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/s")
    with pytest.raises(Unavailable, match=f"no container engine answers at unix://{tmp_path}/s"):
        driver.check()
    driver.close()


def test_over_tcp_the_pool_holds_a_whole_burst(monkeypatch):
    monkeypatch.setattr("docker.APIClient._retrieve_server_version", lambda _: "1.41")
    with closing(connect("tcp://127.0.0.1:9", connections=65)) as engine:
        assert engine.get_adapter(engine.base_url).poolmanager.connection_pool_kw["maxsize"] == 65


def test_a_destroy_waits_for_one_that_is_under_way(driver):
    """As after Ctrl-C in the middle of a teardown."""

    def destroy_and_list(name):
        driver.destroy(name)
        return driver.leftovers()

    with ThreadPoolExecutor(4) as pool:
        for name in ("own-a-1", "own-a-2", "own-a-3"):
            driver.create(name)
            assert list(pool.map(destroy_and_list, [name] * 4)) == [[]] * 4
