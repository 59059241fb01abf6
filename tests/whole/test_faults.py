"""Faults in mid-run, with real parts: no stored sample is lost or doubled, and no run or sandbox lingers."""

import os
import shutil
import subprocess
import tempfile
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import docker
import httpx
import psutil
import psycopg
import pytest
import redis
from celery import Celery

from tests.support.gated import SAMPLES_PER_TRIAL, WARM_UP_TRIALS, GatedBackend
from tests.support.installation import ENVTAX, Installation
from tests.support.residue import is_running, processes_of, residue_of
from tests.support.sandboxes import add_small_image
from tests.support.servers import Postgres, Redis, wait_until
from workers.host.engines.private import private_docker
from workers.images.library import Library
from workers.runs.routing import queue_of

ROUNDS = 5
KEPT = GatedBackend.ROUNDS_BEFORE_GATE
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="mounts and engines need root")


class Scene:
    """A deployment whose every server is the test's own to stop."""

    def __init__(self, stack, folder, postgres, home=None):
        self.postgres = stack.enter_context(postgres)
        self.redis = stack.enter_context(Redis())
        urls = {"DATABASE_URL": self.postgres.url(), "CELERY_BROKER_URL": self.redis.url}
        self.envtax = stack.enter_context(Installation(home or folder / "home", ENVTAX_HOST="one", **urls))
        self.gated = GatedBackend(self.envtax, folder / "gated")

    def run_to_the_gate(self, *arguments):
        self.worker = self.envtax.start("worker")
        self.run = self.queue("gated", *arguments)
        self.gated.wait_at_gate()

    def queue(self, *arguments):
        return self.envtax.json("measure", *arguments, "--scenario=warm", f"--trials={ROUNDS}", "--queue")[
            "run"
        ]

    def query(self, sql, *values):
        with psycopg.connect(self.postgres.url()) as connection:
            return connection.execute(sql, values).fetchall()

    def ending(self, run=None):
        sql = "SELECT status, error FROM measurements_run WHERE id = %s AND finished_at IS NOT NULL"
        return wait_until(lambda: self.query(sql, run or self.run), "the run to end")[0]

    def assert_rounds_stored(self, rounds):
        assert_rounds_stored(self.envtax, self.run, rounds)
        wait_until(lambda: not self.gated.sandboxes, "the sandboxes to go")


def assert_rounds_stored(envtax, run, rounds):
    rows = [row for row in envtax.export("--run", run) if row["backend"] == "gated"]
    assert Counter((int(row["round"]), row["status"]) for row in rows) == {
        (round, "ok"): SAMPLES_PER_TRIAL for round in range(rounds)
    }
    summary = [row for row in envtax.export("--run", run, "--summary") if row["backend"] == "gated"]
    assert {row["trials"] for row in summary} == {str(rounds)}


def descendant(process, module):
    [found] = [each for each in psutil.Process(process.pid).children(recursive=True) if runs(each, module)]
    return found


def runs(process, module):
    with suppress(psutil.Error):
        return module in process.cmdline()
    return False


def kill_with_its_probe(process):
    probe = descendant(process, "workers.probes.probe_process")
    probe.suspend()  # or it would notice, and clear up by itself
    process.kill()
    probe.kill()
    wait_until(lambda: not is_running(probe), "the probe to die")


@contextmanager
def small_disk():
    # Outside pytest's folders, which PostgreSQL's user may not enter.
    with tempfile.TemporaryDirectory(prefix="envtax-disk-") as folder:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=160m,mode=755", "tmpfs", folder], check=True)
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def stack():
    with ExitStack() as exits:
        yield exits


@pytest.fixture
def scene(stack, tmp_path, migrated_postgres):
    return Scene(stack, tmp_path, Postgres(copy_of=migrated_postgres))


@pytest.mark.parametrize("probe_too", [False, True])
def test_a_killed_worker(scene, probe_too):
    scene.run_to_the_gate()
    if probe_too:
        kill_with_its_probe(scene.worker)
        assert scene.gated.sandboxes
    else:
        scene.worker.kill()
    scene.envtax.start("worker")
    assert scene.ending() == ("interrupted", "the process that ran it died")
    scene.assert_rounds_stored(KEPT)


def test_a_task_delivered_twice_and_a_broker_that_restarts(scene):
    scene.run_to_the_gate()
    with Celery(broker=scene.redis.url, set_as_current=False) as client:
        for _ in range(2):
            client.send_task("envtax.measure", [scene.run], queue=queue_of("one"))
        with client.connection() as broker:
            wait_until(lambda: not broker.default_channel.client.llen(queue_of("one")), "the deliveries")
    scene.redis.stop()
    queued_meanwhile = scene.queue("process")
    scene.gated.release()
    assert scene.ending() == ("finished", "")
    scene.redis.start()
    assert scene.ending(queued_meanwhile) == ("finished", "")
    scene.assert_rounds_stored(ROUNDS)
    assert len(scene.gated.starts) == WARM_UP_TRIALS + ROUNDS


def test_a_broker_that_refuses_writes_and_a_database_that_restarts(scene):
    scene.run_to_the_gate()
    with redis.Redis.from_url(scene.redis.url) as broker:
        broker.config_set("min-replicas-to-write", 1)  # it answers as it does with a full disk: with errors
        wait_until(lambda: "NOREPLICAS" in scene.worker.log.read_text(), "the worker to be refused")
        broker.config_set("min-replicas-to-write", 0)
    scene.postgres.stop()
    scene.gated.release()
    wait_until(lambda: not scene.gated.sandboxes, "a round to end with nowhere to store it")
    scene.postgres.start()
    assert scene.ending() == ("finished", "")
    scene.assert_rounds_stored(ROUNDS)
    assert scene.ending(scene.queue("process")) == ("finished", "")


@needs_root
def test_a_docker_engine_that_stops(scene, tmp_path):
    image = add_small_image(Library(scene.envtax.home / "images"))
    with private_docker(tmp_path / "engine") as address:
        scene.envtax.environment["DOCKER_HOST"] = address
        scene.run_to_the_gate("docker", "--image", image.name)
        prefix = scene.query("SELECT installation FROM measurements_run")[0][0]
        with closing(docker.APIClient(address)) as engine:
            [reference] = engine.images(quiet=True)
            engine.create_container(reference, ["sh"], name=f"envtax-{prefix}-somebody-elses")
    scene.gated.release()
    assert scene.ending() == ("finished", "")
    scene.assert_rounds_stored(ROUNDS)
    startups = [
        row for row in scene.envtax.export() if (row["backend"], row["metric"]) == ("docker", "startup")
    ]
    assert [row["status"] for row in startups[:KEPT] + startups[KEPT + 1 :]] == ["ok"] * KEPT + ["failed"] * 2
    assert "engine" in startups[-1]["error"]
    assert scene.query("SELECT needs_sweep FROM measurements_run") == [(True,)]

    with private_docker(tmp_path / "engine"), closing(docker.APIClient(address)) as engine:
        scene.envtax.run("measure", "process", "--trials=1")
        assert [each["Names"] for each in engine.containers(all=True)] == [
            [f"/envtax-{prefix}-somebody-elses"]
        ]
    assert scene.query("SELECT DISTINCT needs_sweep FROM measurements_run") == [(False,)]


def test_an_image_store_that_stops(scene):
    image = add_small_image(Library(scene.envtax.home / "images"))
    scene.run_to_the_gate("eager", "--image", image.name)
    store = descendant(scene.worker, "workers.images.store.server")
    store.kill()
    wait_until(lambda: not is_running(store), "the store to die")
    scene.gated.release()
    assert scene.ending() == ("failed", "the image store stopped, so the last round was not kept")
    scene.assert_rounds_stored(KEPT)
    assert {row["status"] for row in scene.envtax.export()} == {"ok"}


@needs_root
def test_a_disk_that_fills(stack, tmp_path, migrated_postgres):
    disk = stack.enter_context(small_disk())
    scene = Scene(stack, tmp_path, Postgres(parent=disk, copy_of=migrated_postgres), home=disk / "home")
    scene.run_to_the_gate()
    probe = descendant(scene.worker, "workers.probes.probe_process")
    subprocess.run(["cp", "/dev/zero", disk / "ballast"], stderr=subprocess.DEVNULL)
    scene.gated.release()
    wait_until(lambda: not is_running(probe) or not scene.postgres.running, "the run to feel it")
    (disk / "ballast").unlink()
    if not scene.postgres.running:
        scene.postgres.start()
    assert scene.ending() == ("failed", "the data folder's disk is full, so the last round was not kept")
    scene.assert_rounds_stored(KEPT)
    assert scene.ending(scene.queue("process")) == ("finished", "")


@needs_root
def test_a_killed_measure_on_sqlite(installation, tmp_path, docker_host):
    installation.environment["DOCKER_HOST"] = docker_host
    image = add_small_image(Library(installation.home / "images"))
    gated = GatedBackend(installation, tmp_path / "gated")
    backends = ("gated", "docker", "dsec-style-pool", "weenv-style")
    measuring = installation.start("measure", *backends, "--image", image.name, "--scenario=warm")
    gated.wait_at_gate()
    seen = processes_of(installation)
    kill_with_its_probe(measuring)

    installation.run("measure", "process", "--trials=1")
    assert not gated.sandboxes
    wait_until(lambda: not residue_of(installation, seen), "the dead run's processes to end")
    dead = next(row for row in installation.export() if row["backend"] == "gated")
    assert dead["run_status"] == "interrupted"
    assert_rounds_stored(installation, dead["run"], KEPT)


def test_a_killed_check(installation, tmp_path):
    gated = GatedBackend(installation, tmp_path / "gated")
    check = installation.start("backend", "check", "gated")
    gated.wait_at_gate()
    kill_with_its_probe(check)
    assert gated.sandboxes
    installation.run("measure", "process", "--scenario=warm", "--trials=1")
    assert not gated.sandboxes
    assert not list(installation.home.glob("unswept-checks/*"))


def test_healthz_tells_the_truth(scene):
    up = scene.envtax.up("--no-measure")

    def health():
        reply = httpx.get(f"{up.url}/healthz", timeout=60, trust_env=False)
        return reply.status_code, reply.json()

    assert health() == (200, {"database": "ok", "broker": "ok"})
    scene.redis.stop()
    assert health() == (503, {"database": "ok", "broker": "down"})
    scene.redis.start()
    scene.postgres.stop()
    assert health() == (503, {"database": "down", "broker": "ok"})
    scene.postgres.start()
    assert health()[0] == 200


@needs_root
def test_a_run_on_sqlite_ends_though_its_disk_stays_full(stack, tmp_path, migrated_sqlite):
    disk = stack.enter_context(small_disk())
    envtax = stack.enter_context(Installation(disk / "home"))
    shutil.copy(migrated_sqlite, envtax.home)
    gated = GatedBackend(envtax, tmp_path / "gated")
    measuring = stack.enter_context(
        subprocess.Popen(
            [ENVTAX, "measure", "gated", "--scenario=warm"],
            env=envtax.environment,
            stdout=subprocess.PIPE,
            text=True,
        )
    )
    gated.wait_at_gate()
    subprocess.run(["cp", "/dev/zero", disk / "ballast"], stderr=subprocess.DEVNULL)
    gated.release()
    assert "disk is full, so the last round was not kept" in " ".join(measuring.communicate()[0].split())
    (disk / "ballast").unlink()
    rows = envtax.export()
    assert {row["run_status"] for row in rows} == {"failed"}
    assert_rounds_stored(envtax, rows[0]["run"], KEPT)
    assert not gated.sandboxes
