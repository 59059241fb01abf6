"""cgroup v2's limits on a real kernel, from real login sessions: an emulated guest with systemd."""

import json
import pickle
import platform
import re
import shlex
import shutil
from contextlib import suppress
from uuid import UUID

import pytest

from measurements.recorded.conditions import misses_limit
from tests.support.probing import Outcome
from tests.support.sandboxes import add_small_image
from tests.support.servers import wait_until
from tests.support.systemd_guest.disks import write_root
from tests.support.systemd_guest.limits import CPUS, LIST_RESIDUE
from tests.support.systemd_guest.machine import PYTHON, booted
from workers.images.library import Library
from workers.probes.events import BackendKnown, NotSupported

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
warm = {rounds = 1, deadline_seconds = 600}
state = {rounds = 1, deadline_seconds = 600}
quota = {rounds = 1, deadline_seconds = 600, iterations = 2000}
"""
# Another start of envtax would take the emulator half a minute.
READ_FAILURES = """
import sqlite3, sys
rows = sqlite3.connect("/home/root/data/envtax.sqlite3").execute(
    "SELECT json_extract(stored_summary, '$.failed') FROM measurements_series"
    " JOIN measurements_participant AS participant ON participant.id = participant_id"
    " WHERE run_id = ? AND unsupported = ''",
    sys.argv[1:],
)
print([failed for (failed,) in rows])
"""


@pytest.fixture(scope="module")
def booted_guest(tmp_path_factory, migrated_sqlite):
    write_root(tree := tmp_path_factory.mktemp("guest"))
    data = tree / "home/root/data"
    add_small_image(Library(data / "images"), name="small")
    shutil.copy(migrated_sqlite, data)  # migrating would be slow in the guest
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


def test_a_run_in_a_delegated_scope_has_limits_and_quotas(guest):
    command = f"{PYTHON} /opt/venv/bin/envtax measure {' '.join(BACKENDS)} --suite suite.toml --details"
    report = guest.log_in("root", f"{DELEGATED} {command} 2>progress || ! cat progress")
    failures = guest.run(shlex.join([PYTHON, "-S", "-c", READ_FAILURES, UUID(report.split()[1]).hex]))
    assert json.loads(failures) == [0] * 5, (
        report
    )  # two of warm, dsec-style's state, weenv-style's two quotas
    assert "limits" not in report


def test_a_run_in_a_login_session_is_known_to_have_no_limits(guest):
    """Only the probe runs there, since the rest of envtax would double the emulator's work."""
    command = f"{PYTHON} -m tests.support.systemd_guest.measuring suite.toml {' '.join(BACKENDS)}"
    cgroup, told = guest.log_in("root", f"cat /proc/self/cgroup; {command}").splitlines()
    assert re.search(r"/session-\w+\.scope$", cgroup)
    outcome = Outcome(pickle.loads(bytes.fromhex(told)))
    assert (outcome.errors, len(outcome.samples("startup"))) == (set(), 3)
    facts = {each.backend: each.facts for each in outcome.of_kind(BackendKnown)}
    for name in BACKENDS:
        assert misses_limit(facts[name].cpus_seen, 0.5) and misses_limit(facts[name].memory_mb_seen, 64)
    assert "not allowed to set CPU and memory quotas" in str(outcome.of_kind(NotSupported))
