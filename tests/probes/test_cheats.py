"""Backends that cheat or break give failed samples with the cause, and never a duration."""

import os
import shutil
import subprocess
import threading

import psutil
import pytest

from measurements.samples import Status
from tests.support.probing import command_driver, probe, process_driver
from workers.drivers.contract import DriverError
from workers.drivers.process import ProcessDriver
from workers.probes.events import BackendKnown
from workers.probes.timing.proof import Proof, write_state_if_fresh

TWO_TRIALS = {"warm": {"rounds": 2}}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"exec": "true"}, "missing output"),
        ({"exec": "echo 42"}, "wrong output"),
        ({"exec": 'echo "$2"'}, "wrong output"),
        ({"exec": 'sh -c "$2"; exit 3'}, "exited with status 3"),
        ({"start": "echo no capacity >&2; exit 9"}, "`start` exited with status 9: no capacity"),
        ({"exec": 'mkdir -p same; cd same; sh -c "$2"'}, "reused"),
        ({"exec": 'cd /dev/fd; sh -c "$2"'}, "could not check that the sandbox is new"),
    ],
)
def test_a_cheat_fails_every_sample(tmp_path, changes, cause):
    samples = probe(command_driver(tmp_path, **changes), TWO_TRIALS).samples()
    assert [sample.metric for sample in samples] == ["create", "startup"] * 2
    for sample in samples:
        assert (sample.status, sample.duration_ms) == (Status.FAILED, None)
        assert cause in sample.error
        assert sample.lost_ms > 0
    assert not list((tmp_path / "sandboxes").glob("envtax-*"))


@pytest.mark.parametrize("hung", ["start", "exec"])
def test_a_hang_times_out_and_is_destroyed(tmp_path, hung):
    driver = command_driver(tmp_path, **{hung: f"echo $$ >> {tmp_path}/pids; exec sleep 600"})
    samples = probe(driver, {"warm": {"rounds": 1, "deadline_seconds": 1}}).samples()
    assert {(sample.status, sample.duration_ms) for sample in samples} == {(Status.TIMEOUT, None)}
    assert samples[0].error == "no answer within the deadline of 1 s"
    assert samples[0].lost_ms >= 900
    assert not any(psutil.pid_exists(int(pid)) for pid in (tmp_path / "pids").read_text().split())
    assert not list((tmp_path / "sandboxes").iterdir())


def test_a_sandbox_that_arrives_after_its_deadline_is_still_destroyed(tmp_path):
    given_up, delivered = threading.Event(), []

    class Late(ProcessDriver):
        def create(self, name):
            given_up.wait()
            given_up.clear()
            super().create(name)
            delivered.append(self.site.folder / name)

        def destroy(self, name):
            existed = (self.site.folder / name).exists()
            super().destroy(name)
            if not existed:
                given_up.set()

        def leftovers(self):
            return None

    probe(process_driver(tmp_path, Late), {"warm": {"rounds": 1, "deadline_seconds": 0.5}})
    assert delivered
    assert not any(folder.exists() for folder in delivered)


def test_a_stop_that_stops_nothing_fails_only_the_teardown(tmp_path):
    outcome = probe(command_driver(tmp_path, stop="true"), TWO_TRIALS)
    failed = [sample for sample in outcome.samples() if sample.status != Status.OK]
    assert [(each.metric, each.error) for each in failed] == [("teardown", "still listed after teardown")] * 2


@pytest.mark.parametrize(("listing", "verified"), [("ls", True), (None, False), ("exit 1", False)])
def test_teardown_is_verified_only_with_a_list(tmp_path, listing, verified):
    outcome = probe(command_driver(tmp_path, list=listing), TWO_TRIALS)
    assert not outcome.errors
    assert outcome.of_kind(BackendKnown)[-1].teardown_verified is verified


def test_other_peoples_sandboxes_are_left_alone(tmp_path):
    driver = command_driver(tmp_path)
    (tmp_path / "sandboxes" / "envtax-other-1").mkdir()
    probe(driver, TWO_TRIALS)
    assert [path.name for path in (tmp_path / "sandboxes").iterdir()] == ["envtax-other-1"]


def test_binary_output_is_kept_as_text_that_a_database_takes(tmp_path):
    driver = command_driver(tmp_path, exec=r"""printf 'a\000\377\n'; cd "$1"; sh -c "$2" """)
    [startup] = probe(driver, {"warm": {"rounds": 1}}).samples("startup")
    assert startup.output.startswith("a\ufffd\ufffd\n")


def test_a_forks_child_that_stays_fails_the_teardown(tmp_path):
    spared = set()

    class Leaking(ProcessDriver):
        def fork(self, name, child):
            shutil.copytree(self.site.folder / name, self.site.folder / child)
            spared.add(child)

        def destroy(self, name):
            if name in spared:
                spared.remove(name)
            else:
                super().destroy(name)

    samples = probe(process_driver(tmp_path, Leaking), {"state": {"rounds": 1}}).samples()
    failed = [(each.metric, each.error) for each in samples if each.error]
    assert failed == [("teardown", "still listed after teardown")]


def test_a_cause_that_is_not_utf_8_is_kept_as_text_that_a_database_takes(tmp_path):
    class Failing(ProcessDriver):
        def create(self, name):
            raise DriverError(os.fsdecode(b"cannot open caf\xe9"))

    assert probe(process_driver(tmp_path, Failing), TWO_TRIALS).errors == {"cannot open caf?"}


def test_a_replays_first_step_may_run_twice_but_not_in_a_used_sandbox(tmp_path):
    def holds(state):
        proof = Proof.holding(state, None)
        command = f"{write_state_if_fresh(state)}; {proof.command}"
        answers = [subprocess.run(["sh", "-c", command], cwd=tmp_path, capture_output=True) for _ in "12"]
        return [
            each.returncode == 0 and b"%d" % proof.state_answer in each.stdout.split() for each in answers
        ]

    assert (holds(11_111), holds(22_222)) == ([True, True], [False, False])
