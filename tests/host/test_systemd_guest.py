"""cgroup v2's limits on a real kernel, from real login sessions: an emulated guest with systemd."""

import json
import platform
import re
import shutil
from contextlib import suppress

import pytest

from tests.support.installation import Installation
from tests.support.sandboxes import add_small_image
from tests.support.servers import wait_until
from tests.support.systemd_guest.disks import write_root
from tests.support.systemd_guest.limits import CPUS, LIST_RESIDUE
from tests.support.systemd_guest.machine import PYTHON, booted
from workers.images.library import Library

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="the guest runs this machine's programs"
)

DELEGATED = f"{PYTHON} -m workers.host.delegated_scope"
BACKENDS = ("dsec-style", "weenv-style")
KILLED = 137
SUITE = """
version = 1
execs = 1
sandbox = {cpus = 0.5, memory_mb = 64}
images = {names = ["small"]}

[scenarios]
warm = {rounds = 2, deadline_seconds = 600}
state = {rounds = 1, deadline_seconds = 600}
quota = {rounds = 1, deadline_seconds = 600, iterations = 2000}
"""


@pytest.fixture(scope="module")
def booted_guest(tmp_path_factory):
    write_root(tree := tmp_path_factory.mktemp("guest"))
    data = tree / "home/root/data"
    Installation(data).run("backend", "list")  # migrating would be slow in the guest
    add_small_image(Library(data / "images"), name="small")
    (data.parent / "suite.toml").write_text(SUITE)
    shutil.copytree(data.parent, tree / "home/user")
    with booted(tree) as guest:
        shutil.rmtree(tree)
        yield guest


@pytest.fixture
def guest(booted_guest):
    yield booted_guest
    with suppress(AssertionError):
        wait_until(lambda: not booted_guest.run(LIST_RESIDUE), "the guest to be clean")
    assert booted_guest.run(LIST_RESIDUE) == ""


def push_limits(guest, user, backend):
    said = guest.log_in(user, f"{DELEGATED} {PYTHON} -m tests.support.systemd_guest.limits {backend}; true")
    assert said.startswith("{"), said
    seen = json.loads(said.partition("\n")[0])
    assert 0 < seen["fixed"].pop("cpu_share") < 2 * CPUS
    assert seen.pop("fixed") == {"statuses": [0, KILLED], "memory_kills": 1, "throttled": True}
    assert seen.pop("leftovers") == []
    return seen


def test_dsec_style_is_held_to_its_size_and_frozen(guest):
    assert push_limits(guest, "root", "dsec-style") == {
        "freezer": {"frozen": 1, "ticks_while_paused": 0, "resumed": True},
        "held_when_killed": ["cgroup", "loop", "process", "writes"],
    }


def test_weenv_style_of_an_ordinary_user_is_held_to_its_size_or_follows_use(guest):
    followed = {"cpu_grew": True, "cpu_shrank": True, "memory_shrank": True}
    assert push_limits(guest, "user", "weenv-style") == {
        "elastic": {"statuses": [0, KILLED], "memory_kills": 1, **followed},
        "held_when_killed": ["cgroup", "process", "writes"],
    }


def measure(guest, prefix=""):
    """The report of a run in which no trial failed, and how many of its results it has."""
    command = f"{PYTHON} /opt/venv/bin/envtax measure {' '.join(BACKENDS)} --suite suite.toml"
    report = guest.log_in("root", f"{prefix} {command} 2>progress || ! cat progress")
    failures = re.findall(r"(?m)^\S+-style .* (\d+) of \d+$", report)
    assert set(failures) == {"0"}, report
    return report, len(failures)


def marks(report, backend):
    return re.search(rf"(?m)^{backend} +(reference.*)", report)[1]


def test_a_run_in_a_delegated_scope_has_limits_and_quotas(guest):
    report, results = measure(guest, DELEGATED)
    assert results == 5, report  # two of warm, dsec-style's state, and weenv-style's two quotas
    assert all("limits" not in marks(report, backend) for backend in BACKENDS), report


def test_a_run_in_a_login_session_is_marked_as_having_no_limits(guest):
    assert re.search(r"/session-\w+\.scope$", guest.log_in("root", "cat /proc/self/cgroup"))
    report, results = measure(guest)
    assert results == 3, report
    assert all("limits not applied" in marks(report, backend) for backend in BACKENDS), report
    assert "envtax is not allowed to set CPU and memory quotas here" in report
