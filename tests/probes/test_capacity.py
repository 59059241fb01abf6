"""A search's windows, on real sandboxes with a known fault."""

import threading
import time

import pytest

from measurements.recorded.capacity import Limits
from measurements.statistics import load
from tests.support.probing import Outcome, process_driver
from workers.drivers.contract import DriverError, Image, Unsupported
from workers.drivers.process import ProcessDriver
from workers.probes.backend.probed import ProbedBackend
from workers.probes.events import NotSupported
from workers.probes.load import capacity
from workers.probes.load.rounds import Rounds
from workers.probes.suites.suite import Suite
from workers.probes.timing.halt import Halt


class Counting(ProcessDriver):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.held, self.most_held, self.starts, self._turn = set(), 0, 0, threading.Lock()

    def admit(self):
        pass

    def create(self, name):
        with self._turn:
            self.starts += 1
            self.held.add(name)
            self.most_held = max(self.most_held, len(self.held))
        self.admit()
        super().create(name)

    def destroy(self, name):
        super().destroy(name)
        self.held.discard(name)


@pytest.fixture
def search(tmp_path, monkeypatch):
    # On a busy machine, lateness would end these searches at random.
    monkeypatch.setattr(load, "ROLLOUTS_LATE_FLOOR_MS", 60_000)

    def search(driver=Counting, warm_up=0, synchronous=False, **limits):
        rollouts = {"turns": 1, "model_seconds": 0.1, "spread": 0, "window_seconds": 0.01}
        scenarios = {"rollouts": rollouts | {"synchronous": synchronous}}
        suite = Suite.model_validate({"version": 1, "warm_up": warm_up, "scenarios": scenarios})
        search.driver, search.outcome, records = process_driver(tmp_path, driver), Outcome(), []
        tell = search.outcome.told.append
        backend = ProbedBackend("only", search.driver, Halt(), report=tell)
        rounds = Rounds([backend], [Image("standard")], tell, seed=1, read_host_busy=lambda: None)
        try:
            capacity.CapacitySearch(rounds, suite, Limits(**limits)).run(records.append)
            assert not search.driver.leftovers()
        finally:
            backend.close()
        return records[-1]

    return search


def answer(found):
    return found.capacity, found.first_over, found.limited_by


@pytest.mark.parametrize("synchronous", [False, True])
def test_a_window_too_short_for_its_rollouts_is_lengthened_until_all_are_in_flight(search, synchronous):
    found = search(up_to=4, max_failures=0.5, synchronous=synchronous)
    assert answer(found) == (4, None, "up-to")
    assert search.driver.most_held == 4
    assert found.held.window_seconds >= 0.3
    assert synchronous or found.held.mean_in_flight > 3


@pytest.mark.slow
def test_a_slow_warm_up_does_not_keep_the_last_rollouts_from_starting(search):
    class SlowToWarmUp(Counting):
        def create(self, name):
            super().create(name)
            time.sleep(0.5 * (name.count("-") == self.site.prefix.count("-")))

    found = search(SlowToWarmUp, warm_up=1, up_to=1, max_failures=0.5)
    assert min(each.window_seconds for each in found.attempts) > 1.8


@pytest.mark.slow
def test_a_window_that_turned_out_short_is_repeated(search):
    class Slow(Counting):
        def admit(self):
            time.sleep(0.4)

    first, second, *_ = search(Slow, up_to=1, max_failures=0.5).attempts
    assert (first.repeated, first.broke, second.concurrency, second.confirming) == (True, (), 1, False)
    assert second.window_seconds >= 1.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "named"), [({"max_startup_seconds": 1.5}, "startup"), ({"max_tax": 0.75}, "tax")]
)
def test_it_names_the_limit_that_a_crowded_backend_breaks(search, limit, named):
    class SlowWhenShared(Counting):
        def admit(self):
            time.sleep(3 * (len(self.held) > 1))

    assert answer(search(SlowWhenShared, max_failures=0.5, **limit)) == (1, 2, named)


@pytest.mark.slow
def test_one_failure_among_a_few_rollouts_does_not_end_the_search(search):
    class FailsOnce(Counting):
        def admit(self):
            if self.starts == 1:
                raise DriverError("503")

    found = search(FailsOnce, up_to=1)
    assert (found.attempts[0].failed, found.attempts[0].repeated) == (1, True)
    assert answer(found) == (1, None, "up-to")


@pytest.mark.slow
def test_the_confirming_window_is_long_enough_to_judge_the_failure_limit(search):
    found = search(up_to=2, max_failures=0.06)
    assert found.held.window_seconds > 2 * found.attempts[0].window_seconds


def test_teardowns_that_fail_after_the_window_count_as_failures(search):
    class Lingering(Counting):
        """After a window of more than one, it lists all of that window's sandboxes once more."""

        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.names = []

        def create(self, name):
            self.names.append(name)
            super().create(name)

        def leftovers(self):
            listed, self.names, self.most_held = self.names if self.most_held > 1 else [], [], 0
            return listed

    found = search(Lingering, max_failures=0.5, up_to=2)
    assert answer(found) == (1, 2, "failures")
    assert found.over.failed == found.over.rollouts


def test_our_own_lateness_is_named_after_a_second_window(search, monkeypatch):
    monkeypatch.setattr(capacity, "rollouts_late_limit_ms", lambda trials: 0)
    found = search()
    assert answer(found) == (0, 1, "client")
    assert [each.repeated for each in found.attempts] == [True, False]


def test_it_does_not_try_more_than_the_hosts_memory_would_hold(search, monkeypatch):
    # So that a reading falls in the moment when a short window is full.
    monkeypatch.setattr("workers.probes.load.window.SEND_SECONDS", 0.01)
    monkeypatch.setattr(capacity, "reserve_mb", lambda: 650)
    monkeypatch.setattr(capacity, "available_mb", lambda: 1000 - 100 * len(search.driver.held))
    found = search(max_failures=0.5)
    assert answer(found) == (3, 4, "host")
    assert search.driver.most_held == 3


def test_a_window_that_uses_up_the_memory_unforeseen_is_stopped_and_cleared_up(search, monkeypatch):
    monkeypatch.setattr(capacity, "available_mb", lambda: 1 if len(search.driver.held) > 1 else 10**7)
    found = search(max_failures=0.5)
    assert answer(found) == (1, 2, "host")
    assert (found.over.spare_memory_mb, search.outcome.errors) == (1, set())


def test_a_backend_that_refuses_rollouts_gets_no_capacity(search):
    class Refusing(Counting):
        def admit(self):
            raise Unsupported("no sandboxes here")

    assert search(Refusing).capacity is None
    assert search.outcome.of_kind(NotSupported)[0].reason == "no sandboxes here"
