"""Every sandbox is removed or remembered, and no clean-up grows with the run or waits for ever."""

import shutil
import threading
from collections import Counter

import pytest

from tests.support.probing import Outcome, command_driver, probe, process_driver
from workers.drivers.contract import DriverError, Unavailable
from workers.drivers.process import ProcessDriver
from workers.probes.backend import removal
from workers.probes.backend.journal import Journal
from workers.probes.backend.probed import ProbedBackend
from workers.probes.events import BackendKnown, Notice
from workers.probes.timing import trial
from workers.probes.timing.halt import Halt, Halted

THREE_TRIALS = {"warm": {"rounds": 3}}


def folders(tmp_path):
    return sorted(path.name for path in (tmp_path / "sandboxes").iterdir())


def sweep(driver):
    return ProbedBackend("only", driver, Halt()).close()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(removal, "PATIENCE_SECONDS", 0.5)
    monkeypatch.setattr(removal, "QUIET_SECONDS", 0)
    for module in (removal, trial):
        monkeypatch.setattr(module, "GRACE_SECONDS", 0.1)


class Hanging(ProcessDriver):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.attempts = Counter()
        self.closed = threading.Event()

    def destroy(self, name):
        self.attempts[name] += 1
        self.closed.wait()
        raise DriverError("too late")

    def close(self):
        self.closed.set()


@pytest.mark.parametrize("listing", ["ls", None])
def test_sandboxes_that_stay_are_counted_named_and_removed_later(tmp_path, listing):
    driver = command_driver(tmp_path, list=listing, stop="echo busy; exit 1")
    facts = probe(driver, THREE_TRIALS).facts
    assert facts.leaked_sandboxes == 4  # the warm-up's too
    assert list(facts.leaked_names) == sorted(Journal(driver.site).names()) == folders(tmp_path)
    assert "4 sandboxes could not be removed (`stop` exited with status 1: busy)" in sweep(driver)

    assert sweep(command_driver(tmp_path, list=listing)) == ""
    assert folders(tmp_path) == Journal(driver.site).names() == []


@pytest.mark.parametrize(
    "scenario", [THREE_TRIALS, {"steady": {"rounds": 1, "rates": [10], "window_seconds": 0.3}}]
)
def test_starts_that_a_dead_backend_refused_have_not_leaked(tmp_path, scenario):
    driver = command_driver(tmp_path, list=None, start="exit 1", stop="exit 1")
    assert probe(driver, scenario).facts.leaked_sandboxes == 0
    assert len(Journal(driver.site).names()) >= 3  # a sweep still asks for their removal


def test_a_later_run_neither_forgets_nor_counts_an_earlier_ones(tmp_path):
    driver = command_driver(tmp_path, list=None, stop='[ ! -e "$1/stuck" ] && rm -r "$1"')
    (tmp_path / "sandboxes/envtax-test-old/stuck").mkdir(parents=True)
    Journal(driver.site).add(["envtax-test-old"])
    assert probe(driver, THREE_TRIALS).facts.leaked_sandboxes == 0
    assert Journal(driver.site).names() == folders(tmp_path) == ["envtax-test-old"]


def test_one_that_goes_at_the_end_has_not_leaked(tmp_path):
    attempts = Counter()

    class Reluctant(ProcessDriver):
        def destroy(self, name):
            attempts[name] += 1
            if attempts[name] <= 2:
                raise DriverError("busy")
            super().destroy(name)

        def leftovers(self):
            return None

    outcome = probe(process_driver(tmp_path, Reluctant), THREE_TRIALS, warm_up=0)
    assert [each.facts.leaked_sandboxes for each in outcome.of_kind(BackendKnown)] == [1, 2, 3, 0]


def test_a_forks_child_is_remembered_where_there_is_no_list(tmp_path):
    class Leaking(ProcessDriver):
        def fork(self, name, child):
            shutil.copytree(self.site.folder / name, self.site.folder / child)

        def destroy(self, name):
            if name.endswith("-child"):
                raise DriverError("busy")
            super().destroy(name)

        def leftovers(self):
            return None

    driver = process_driver(tmp_path, Leaking)
    [name] = probe(driver, {"state": {"rounds": 1}}).facts.leaked_names
    assert name.endswith("-child")
    assert Journal(driver.site).names() == [name]


def test_a_stop_that_hangs_is_not_tried_again_in_every_round(tmp_path, impatient):
    driver = process_driver(tmp_path, Hanging)
    outcome = probe(driver, {"warm": {"rounds": 3, "deadline_seconds": 1}})
    # The teardown, one more try, and the last sweep. A warm-up has no teardown.
    assert list(driver.attempts.values()) == [2, 3, 3, 3]
    assert outcome.facts.leaked_sandboxes == 4
    assert any("waiting for the removal of 4 sandboxes" in each.text for each in outcome.of_kind(Notice))


def test_a_sweep_of_many_gives_up_once_none_goes(tmp_path, impatient):
    driver = process_driver(tmp_path, Hanging)
    for number in range(200):
        (driver.site.folder / f"envtax-test-{number}").mkdir(parents=True)
    assert "200 sandboxes could not be removed (no answer within" in sweep(driver)
    assert len(driver.attempts) <= removal.REMOVALS_AT_ONCE
    assert len(Journal(driver.site).names()) == 200


def test_the_journal_is_swept_though_the_list_fails(tmp_path):
    driver = command_driver(tmp_path, list="exit 1")
    (tmp_path / "sandboxes/envtax-test-old").mkdir()
    Journal(driver.site).add(["envtax-test-old"])
    assert sweep(driver) == "`list` exited with status 1"
    assert folders(tmp_path) == []


def test_a_sandbox_that_arrives_after_a_halt_is_still_destroyed(tmp_path):
    halt, given_up = Halt(), threading.Event()

    class Late(ProcessDriver):
        def create(self, name):
            halt.pull()
            given_up.wait()
            super().create(name)

        def destroy(self, name):
            super().destroy(name)
            given_up.set()

        def leftovers(self):
            return None

    driver, outcome = process_driver(tmp_path, Late), Outcome()
    with pytest.raises(Halted):
        probe(driver, THREE_TRIALS, halt=halt, outcome=outcome)
    assert list(driver.site.folder.iterdir()) == []
    assert outcome.facts.leaked_sandboxes == 0


def test_a_backend_that_hung_gets_little_time_before_a_run_until_it_answers(tmp_path, impatient):
    def sweep_before_a_run(driver):
        backend = ProbedBackend("only", driver, Halt())
        backend.removal.expect_no_answer_if_it_hung()
        return backend.close()

    (tmp_path / "site/envtax-test-old").mkdir(parents=True)
    assert "deadline of 0.5 s" in sweep_before_a_run(process_driver(tmp_path, Hanging))
    assert "deadline of 0.1 s" in sweep_before_a_run(process_driver(tmp_path, Hanging))
    assert "deadline of 0.5 s" in sweep(process_driver(tmp_path, Hanging))
    assert sweep(driver := process_driver(tmp_path)) == ""
    assert not Journal(driver.site).last_sweep_hung


def test_a_backend_that_still_lists_leftovers_is_told_how_to_remove_them(tmp_path):
    driver = command_driver(tmp_path, stop="exit 1")
    (tmp_path / "sandboxes/envtax-test-old").mkdir()
    with pytest.raises(Unavailable, match=r"1 sandbox could not be removed .*: envtax-test-old") as refusal:
        ProbedBackend("only", driver, Halt()).removal.require_none_listed()
    assert "envtax backend sweep" in refusal.value.remedy
