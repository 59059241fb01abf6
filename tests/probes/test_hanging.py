"""A backend that keeps timing out is stopped."""

import re
import threading

import pytest

from measurements.samples import Case, Sample, Status
from tests.support.probing import probe, process_driver
from workers.drivers.process import ProcessDriver
from workers.probes.backend import probed, removal
from workers.probes.events import Notice, RoundBegun, RoundDone, RoundsPlanned
from workers.probes.load.hanging import STOPPED, HangWatch
from workers.probes.timing import halt, trial

BRIEF = {"rounds": 6, "deadline_seconds": 0.05}
WARM, COLD = Case("warm"), Case("cold", "cold")


@pytest.fixture
def hung(tmp_path, monkeypatch):
    class Hung(ProcessDriver):
        closed = threading.Event()

        def create(self, name):
            self.closed.wait()

        def close(self):
            self.closed.set()

    for module in (removal, trial):
        monkeypatch.setattr(module, "GRACE_SECONDS", 0.01)
    return process_driver(tmp_path, Hung)


def test_a_hung_backend_gets_three_rounds_and_one_of_the_next_case(hung):
    outcome = probe(hung, {"warm": BRIEF, "burst": BRIEF | {"warm": [2, 3], "cold": []}}, warm_up=0)
    assert [len(outcome.samples("startup", concurrency=each)) for each in (1, 2, 3)] == [3, 2, 0]
    assert outcome.facts.refusals == dict.fromkeys(
        ["warm", "burst (2 at once)", "burst (3 at once)"], STOPPED
    )


def test_progress_counts_only_the_rounds_that_a_stopped_backend_had(hung):
    outcome = probe(hung, {"warm": BRIEF, "burst": BRIEF | {"warm": [2, 3], "cold": []}}, warm_up=0)
    assert [each.number for each in outcome.of_kind(RoundBegun)] == [1, 2, 3, 1]
    assert [each.rounds for each in outcome.of_kind(RoundsPlanned)] == [18, 15, 10, 4]
    assert [each.number for each in outcome.of_kind(RoundDone) if each.ends_stage] == [3, 4, 4]


def test_the_others_keep_all_their_rounds(hung, tmp_path):
    drivers = {"hung": hung, "sound": process_driver(tmp_path / "sound")}
    outcome = probe(drivers, {"warm": {"rounds": 4, "deadline_seconds": 0.5}}, warm_up=0, execs=1)
    assert [len(outcome.samples("startup", name)) for name in drivers] == [3, 4]
    assert [each.rounds for each in outcome.of_kind(RoundsPlanned)] == [4]


def test_a_long_prepare_says_what_it_waits_for_and_a_hung_one_is_given_up(tmp_path, monkeypatch):
    class Stuck(ProcessDriver):
        closed = threading.Event()

        def prepare(self, image):
            self.closed.wait()

        def why_waiting(self, name):
            return "its last output was:\nPulling"

        def close(self):
            self.closed.set()

    monkeypatch.setattr(halt, "REMINDER_SECONDS", 0.01)
    monkeypatch.setattr(probed, "PREPARE_SECONDS", 0.5)
    outcome = probe(process_driver(tmp_path, Stuck), {"warm": {"rounds": 1}})
    assert re.fullmatch(
        r"only: still preparing standard after \d+ s, of at most 0 minutes; its last output was: Pulling",
        outcome.of_kind(Notice)[0].text,
    )
    assert outcome.errors == {
        "outside the timer: no answer within the deadline of 0.5 s; its last output was: Pulling"
    }


def test_a_hung_backend_does_not_hold_a_window_for_a_day(hung):
    day = BRIEF | {"window_seconds": 86_400, "concurrency": [2], "turns": 1, "model_seconds": 0}
    outcome = probe(hung, {"rollouts": day}, warm_up=0)
    assert {(each.round, each.status) for each in outcome.samples()} == {(0, "timeout")}
    assert list(outcome.facts.refusals.values()) == [STOPPED]


def watch_after(*turns):
    watch = HangWatch()
    for case, samples in turns:
        watch.note(samples)
        watch.end_turn(case)
    return watch


def test_a_backend_that_answers_is_not_stopped():
    timeout, sound = Sample(1, "startup", Status.TIMEOUT), Sample(2, "teardown", duration_ms=1)
    for turns in (
        [[timeout], [timeout], [sound], [timeout], [timeout]],
        [[timeout, sound]] * 5,
        [[Sample(1, "step", Status.TIMEOUT)]] * 5,
        [[Sample(1, "startup", Status.FAILED)]] * 5,
    ):
        assert not watch_after(*((WARM, each) for each in turns)).has_stopped(WARM)
    (waiting := HangWatch()).note([timeout])
    waiting.require_answers(deadline_seconds=0)  # its other rollouts may be waiting for a slow model
    too_slow_when_cold = watch_after(*[(COLD, [timeout])] * 3)
    assert (too_slow_when_cold.has_stopped(COLD), too_slow_when_cold.has_stopped(WARM)) == (True, False)
