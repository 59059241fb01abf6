"""What sets each backend apart: the freezer, the pool and the quotas."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from tests.support.sandboxes import add_small_image, output, start
from tests.support.servers import wait_until
from workers.drivers.contract import Ability, Unsupported
from workers.drivers.reference.dsec_style import DsecStyleDriver
from workers.drivers.reference.namespaces.sandbox import running_shells
from workers.host.delegated_scope import LIMITS, limits_here
from workers.host.hierarchies import Hierarchies
from workers.probes.backend.probed import ProbedBackend
from workers.probes.timing.halt import Halt


@pytest.fixture
def small(empty_library, own_store):
    return add_small_image(empty_library), own_store


@pytest.mark.parametrize("freezer", ["the host's best", "v1"])
def test_a_paused_sandbox_stands_still_and_can_be_resumed_or_destroyed(freezer, prepared, small, monkeypatch):
    if freezer == "v1":
        if not Path("/sys/fs/cgroup/freezer").exists():
            pytest.skip("this host has no cgroup v1")
        only_v1 = Hierarchies(freezer="/sys/fs/cgroup/freezer" + own_group("freezer"))
        monkeypatch.setattr(DsecStyleDriver, "needed", lambda *_: only_v1)
    driver = prepared("dsec-style", *small)
    name, other = start(driver), start(driver)
    output(driver, name, ": >/ticks; while :; do echo >>/ticks; done &")
    ticks = Path(f"/proc/{running_shells(name)[name]}/root/ticks")
    driver.pause(name)
    paused_at = ticks.stat().st_size
    time.sleep(0.1)
    assert ticks.stat().st_size == paused_at
    driver.resume(name)
    wait_until(lambda: ticks.stat().st_size > paused_at, "a tick")
    driver.pause(name)
    driver.destroy(name)
    assert driver.leftovers() == [other]
    driver.pause(other)
    driver.close()
    assert driver.leftovers() == []


def own_group(controller):
    lines = (line.split(":") for line in Path("/proc/self/cgroup").read_text().splitlines())
    return next(path for _, controllers, path in lines if controllers == controller)


@pytest.fixture
def pool(prepared, small):
    driver = prepared("dsec-style-pool", *small, options={"size": 3})
    name = start(driver)
    output(driver, name, "true")
    driver.destroy(name)
    driver.settle()
    return driver


def shells(driver):
    return set(running_shells(driver.site.prefix).values())


def test_the_pool_hands_out_each_ready_sandbox_once_and_refills(pool):
    ready = shells(pool)
    assert (len(ready), pool.leftovers()) == (3, [])
    name = start(pool)
    assert (shells(pool), pool.leftovers()) == (ready, [name])
    pool.destroy(name)
    pool.settle()
    assert (len(shells(pool)), len(shells(pool) & ready), pool.leftovers()) == (3, 2, [])


def test_a_burst_drains_the_pool_and_still_gets_fresh_sandboxes(pool):
    with ThreadPoolExecutor(8) as threads:
        names = list(threads.map(lambda _: start(pool), range(8)))
    assert len(shells(pool)) == 8
    assert [output(pool, name, "echo x >>/used; cat /used") for name in names] == ["x"] * 8


def test_the_pool_stays_empty_and_cold_after_its_cache_is_dropped(pool, own_store):
    before = own_store.bytes_served()
    pool.drop_cache()
    pool.settle()
    assert (shells(pool), own_store.bytes_served()) == (set(), before)


def test_the_pool_never_hands_out_an_earlier_image(pool, empty_library):
    pool.prepare(add_small_image(empty_library, lambda layer: layer.add_bytes("second", b"yes")))
    assert output(pool, start(pool), "cat /second") == "yes"


@pytest.fixture
def weenv(prepared, standard_image, store):
    driver = prepared("weenv-style", standard_image, store, memory_mb=64)
    if reason := driver.why_not(Ability.QUOTA):
        pytest.skip(reason)
    driver.site = replace(driver.site, cpus=0.25)
    return driver


def cpu_quota(name):
    folder = Path(Hierarchies.find().cpu, f"envtax-{name}")
    [file] = [folder / each for each in ("cpu.max", "cpu.cfs_quota_us") if (folder / each).exists()]
    return int(file.read_text().split()[0]) / 100_000


def test_a_fixed_quota_is_the_size_described_and_binds(weenv):
    weenv.set_elastic_quota(False)
    name = start(weenv)
    assert (weenv.describe().cpus, weenv.describe().memory_mb, cpu_quota(name)) == (0.25, 64, 0.25)
    assert weenv.exec(name, "python3 -c \"b'x' * 150_000_000\"").exit_code == 137
    assert cpu_quota(name) == 0.25


def test_an_elastic_quota_follows_use(weenv):
    weenv.set_elastic_quota(True)
    name = start(weenv)
    assert output(weenv, name, "python3 -c \"print(len(b'x' * 150_000_000))\"") == "150000000"
    spinner = output(weenv, name, "while :; do :; done & echo $!")
    wait_until(lambda: cpu_quota(name) > 0.25, "the quota to grow")
    output(weenv, name, f"kill {spinner}")
    grown = cpu_quota(name)
    wait_until(lambda: cpu_quota(name) < grown, "the quota to shrink")


def test_without_cgroups_it_runs_and_claims_no_limit(prepared, small, monkeypatch):
    monkeypatch.setattr(Hierarchies, "find", Hierarchies)
    driver = prepared("weenv-style", *small)
    name = start(driver)
    assert (driver.describe().cpus, driver.describe().memory_mb, driver.leftovers()) == (None, None, [name])
    with pytest.raises(Unsupported, match="not allowed to set CPU and memory quotas"):
        driver.set_elastic_quota(True)


@pytest.mark.parametrize("limited", [True, False])
def test_the_facts_show_whether_the_limits_held(limited, prepared, standard_image, store, monkeypatch):
    if not limited:
        monkeypatch.setattr(Hierarchies, "find", Hierarchies)
    elif limits_here() != set(LIMITS):
        pytest.skip("this host allows no limits")
    backend = ProbedBackend("only", prepared("weenv-style", standard_image, store, cpus=0.5), Halt())
    backend.prepare(standard_image)

    async def look(trial):
        await trial.start()
        await backend.survey(trial)

    backend.run_trials(look, deadline_seconds=60)
    host = (len(os.sched_getaffinity(0)), psutil.virtual_memory().total >> 20)
    assert (backend.facts.cpus_seen, backend.facts.memory_mb_seen) == ((0.5, 512) if limited else host)
