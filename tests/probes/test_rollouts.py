"""Rollouts on real subprocesses: each fault of real RL runs is named, and none on a sound backend."""

import threading
from collections import defaultdict

import pytest

from measurements.samples import Status
from tests.support.probing import Outcome, command_driver, probe, process_driver
from tests.support.rollouts import Emptying, OneAtATime, RateLimited, Slowing, Vanishing, summary_of
from workers.drivers.contract import DriverError, Usage
from workers.drivers.process import ProcessDriver
from workers.probes.backend.journal import Journal
from workers.probes.events import NotSupported, RoundDone, SamplesTaken, TeardownsFailed
from workers.probes.load.draws import Draws
from workers.probes.timing.halt import Halt, Halted

AGENT = {"steps": ["echo a > made", "cat made"], "verifier": "test -e made"}


def rollouts(driver, warm_up=0, outcome=None, halt=None, **settings):
    usual = {"concurrency": [4], "rounds": 1, "window_seconds": 1, "turns": 2, "model_seconds": 0.05}
    return probe(driver, {"rollouts": usual | settings}, warm_up=warm_up, outcome=outcome, halt=halt)


def by_trial(samples):
    trials = defaultdict(list)
    for sample in samples:
        trials[sample.trial].append(sample)
    return list(trials.values())


def test_a_sound_backend_shows_no_fault_and_is_left_empty(tmp_path):
    driver = process_driver(tmp_path)
    outcome = rollouts(driver, warm_up=1)
    summary = summary_of(outcome)
    assert (summary.case.variant, summary.failed, summary.unfinished) == ("lifecycle only", 0, 0)
    assert (summary.rollouts.lost, summary.rollouts.reset, summary.start_limit) == (None, None, None)
    assert outcome.facts.commands_take_turns is False
    for samples in by_trial(outcome.samples()):
        assert [each.metric for each in samples] == ["create", "startup", "step", "step", "teardown"]
        last = samples[-1]
        assert last.age_ms == pytest.approx(last.waited_ms + sum(each.duration_ms for each in samples[1:]))
    assert list(driver.site.folder.iterdir()) == []


@pytest.mark.parametrize(
    ("backend", "kind", "cause"),
    [
        (Vanishing, "lost", "lost: 404: no such sandbox"),
        (Emptying, "reset", "reset: the sandbox no longer contains"),
    ],
)
def test_a_sandbox_that_vanishes_or_comes_back_empty_is_named_with_its_age(tmp_path, backend, kind, cause):
    driver = process_driver(tmp_path, backend)
    driver.nth = 2
    outcome = rollouts(driver, spread=0)
    failures = [each for each in outcome.samples() if each.error]
    assert failures
    assert all(each.error.startswith(cause) and each.waited_ms == pytest.approx(100) for each in failures)
    found = getattr(summary_of(outcome).rollouts, kind)
    assert (found.count, found.youngest_ms >= 100) == (len(failures), True)
    assert list(driver.site.folder.iterdir()) == []


def test_a_proof_that_does_not_come_back_is_a_lost_rollout(tmp_path):
    driver = command_driver(tmp_path, exec='case "$2" in state=0*) exit 0;; esac; cd "$1" && exec sh -c "$2"')
    assert rollouts(driver, window_seconds=0.1).errors == {
        "lost: missing output: the command printed nothing"
    }


def test_a_step_that_hangs_is_a_lost_rollout_with_a_timeout(tmp_path):
    outcome = rollouts(
        process_driver(tmp_path),
        concurrency=[1],
        window_seconds=0.1,
        deadline_seconds=2,
        steps=["sleep 600"],
        verifier="true",
        reward="any",
    )
    [failure] = [each for each in outcome.samples() if each.error]
    assert (failure.status, failure.error) == (Status.TIMEOUT, "lost: no answer within the deadline of 2 s")


def test_commands_that_run_one_at_a_time_are_found(tmp_path):
    assert rollouts(
        process_driver(tmp_path, OneAtATime), warm_up=1, window_seconds=0.1
    ).facts.commands_take_turns


@pytest.mark.slow
def test_starts_that_are_refused_over_a_rate_are_named(tmp_path):
    outcome = rollouts(process_driver(tmp_path, RateLimited), concurrency=[8], window_seconds=10)
    limit = summary_of(outcome).start_limit
    assert (limit.kind, limit.most) == ("rate", pytest.approx(5, abs=1))


@pytest.mark.parametrize(("turns", "errors"), [(5, {"the verifier gave a reward of 0, not 1"}), (1, set())])
def test_steps_repeat_and_the_reward_counts_only_if_all_ran(tmp_path, turns, errors):
    outcome = rollouts(
        process_driver(tmp_path), window_seconds=0.01, turns=turns, **AGENT | {"verifier": "false"}
    )
    assert [each.work for each in outcome.samples("step")] == (AGENT["steps"] * 3)[:turns]
    assert outcome.errors == errors


def test_a_step_that_cleans_its_folder_is_no_reset(tmp_path):
    agent = {"steps": ["rm -f .envtax-*; : > made"], "verifier": "test -e made"}
    outcome = rollouts(process_driver(tmp_path), warm_up=1, concurrency=[1], window_seconds=0.01, **agent)
    assert (outcome.errors, [each.reward for each in outcome.samples("verify")]) == (set(), [1])
    assert summary_of(outcome).case.variant == ""


def test_every_backend_gets_the_same_waits_and_a_batch_starts_together(tmp_path):
    drivers = {name: process_driver(tmp_path / name) for name in "ab"}
    outcome = rollouts(drivers, synchronous=True, window_seconds=0.01, rounds=2)
    a, b = (
        sorted((each.round, each.waited_ms) for each in outcome.samples("teardown", name)) for name in "ab"
    )
    assert a == b
    assert len(set(a)) == 8
    intended = [
        each.started_at.timestamp() - each.late_ms / 1000 for each in outcome.samples("startup", "a")[:4]
    ]
    assert max(intended) - min(intended) < 1e-4


def test_after_a_failure_a_slot_waits_out_a_life(tmp_path):
    class Full(ProcessDriver):
        def create(self, name):
            raise DriverError("full")

    outcome = rollouts(process_driver(tmp_path, Full), concurrency=[1], window_seconds=1, model_seconds=0.2)
    assert 1 <= len(outcome.samples("startup")) <= 3


def test_a_waiting_rollout_holds_no_thread_and_a_halt_keeps_its_samples(tmp_path):
    halt, started, threads = Halt(), set(), []

    class Watching(list):
        def append(self, event):
            super().append(event)
            if isinstance(event, SamplesTaken):
                started.update(each.trial for each in event.samples)
            if len(started) >= 40 and not halt.pulled:
                threads.append(sum("_serve" in each.name for each in threading.enumerate()) - before)
                halt.pull()

    before = sum("_serve" in each.name for each in threading.enumerate())
    driver, outcome = process_driver(tmp_path), Outcome(Watching())
    with pytest.raises(Halted):
        rollouts(
            driver,
            outcome=outcome,
            halt=halt,
            concurrency=[40],
            window_seconds=600,
            turns=1,
            model_seconds=4,
            spread=0,
        )
    assert threads[0] < 20
    summary = summary_of(outcome)
    assert (summary.failed, summary.unfinished > 20, outcome.of_kind(RoundDone)) == (0, True, [])
    assert Journal(driver.site).names() == list(driver.site.folder.iterdir()) == []


@pytest.mark.parametrize("scenario", ["rollouts", "steady"])
def test_a_stop_that_stops_nothing_is_found_after_the_window(tmp_path, scenario):
    settings = {"rollouts": {"turns": 1, "model_seconds": 0.01}, "steady": {"rates": [10]}}[scenario]
    suite = {scenario: {"rounds": 1, "window_seconds": 0.2, **settings}}
    outcome = probe(command_driver(tmp_path, stop="true"), suite, warm_up=0)
    [failed] = outcome.of_kind(TeardownsFailed)
    trials = sorted(each.trial for each in outcome.samples("teardown"))
    assert (failed.cause, failed.trials) == ("still listed after teardown", trials)
    assert outcome.facts.leaked_sandboxes == len(trials)


class Copying(ProcessDriver):
    """It notes its cold copies, and says that each sandbox cost as much as its number."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.copies, self.started_cold = set(), set()

    def make_cold(self, name):
        self.copies.add(name)

    def create(self, name):
        super().create(name)
        if name in self.copies:
            self.started_cold.add(number_of(name))

    def remove_cold_copy(self, name):
        assert not (self.site.folder / name).exists()
        self.copies.remove(name)

    def usage(self, name):
        assert (self.site.folder / name).exists()
        return Usage(1000 * number_of(name), cpu_seconds=0.5)


def number_of(name):
    return int(name.rpartition("-")[2])


@pytest.mark.parametrize("synchronous", [False, True])
def test_a_share_of_rollouts_start_cold_and_each_has_its_cost(tmp_path, synchronous):
    driver = process_driver(tmp_path, Copying)
    outcome = rollouts(driver, cold_share=0.25, synchronous=synchronous, concurrency=[8], window_seconds=0.5)
    summary = summary_of(outcome)
    assert summary.case.variant.endswith("lifecycle only, 25% cold")
    assert {each.trial for each in outcome.samples() if each.cache == "cold"} == driver.started_cold
    assert (summary.part("cold").trials, driver.copies) == (len(driver.started_cold), set())
    assert 0 < summary.part("cold").trials == summary.trials - summary.part("warm").trials
    cost = summary.rollouts.cost
    last_warm = max(each.trial for each in outcome.samples() if each.cache == "warm")
    assert (cost.highest_memory_bytes, cost.cpu_seconds, cost.bytes_written) == (
        1000 * last_warm,
        0.5,
        None,
    )
    assert 0 < outcome.facts.host_cpu[str(summary.case)].busy_share <= 1


def test_cold_starts_are_not_supported_where_they_cannot_be_made(tmp_path):
    [refusal] = rollouts(process_driver(tmp_path), cold_share=0.1).of_kind(NotSupported)
    assert refusal.reason.startswith("the suite asks for cold starts, and envtax cannot give")


@pytest.mark.parametrize("share", [0.01, 0.125, 0.5, 1])
@pytest.mark.parametrize(("slots", "each"), [(1, 400), (8, 50), (400, 1)])
def test_cold_starts_are_their_share_however_the_rollouts_are_laid_out(share, slots, each):
    for seed in "abcde":
        draws = Draws(seed, 1, 0, share)
        caches = [draws.cache(slot, nth) for slot in range(slots) for nth in range(each)]
        assert caches.count("cold") == pytest.approx(400 * share, abs=3)


def test_an_error_of_ours_is_not_called_a_lack_of_threads(tmp_path):
    class Broken(Copying):
        def make_cold(self, name):
            raise RuntimeError("no room for a copy")

    [error] = rollouts(process_driver(tmp_path, Broken), cold_share=1).errors
    assert error.startswith("outside the timer") and error.endswith("no room for a copy")


@pytest.mark.slow
def test_two_in_a_hundred_that_vanish_after_some_seconds_are_found(tmp_path):
    driver = process_driver(tmp_path, Vanishing)
    driver.nth = 50
    summary = summary_of(rollouts(driver, concurrency=[60], window_seconds=5, model_seconds=1.2, spread=0))
    lost = summary.rollouts.lost
    assert lost.count == summary.failed == summary.trials // 50 > 0
    assert lost.youngest_ms >= 2400


@pytest.mark.slow
def test_starts_that_are_each_slower_than_the_last_are_found(tmp_path):
    outcome = rollouts(process_driver(tmp_path, Slowing), concurrency=[8], window_seconds=8, spread=0)
    drift = summary_of(outcome).metrics["startup"].drift
    assert (drift.flagged, drift.ratio > 1.2) == (True, True)
