"""A check that could not be made fails no trial, and is not counted as passed."""

import threading
from itertools import count

import pytest

from measurements.recorded.capacity import Limits
from tests.support.probing import Outcome, probe, process_driver
from workers.drivers.contract import DriverError, Image
from workers.drivers.process import ProcessDriver
from workers.probes.backend.probed import ProbedBackend
from workers.probes.events import BackendKnown, TeardownsFailed
from workers.probes.load.capacity import CapacitySearch
from workers.probes.load.rounds import Rounds
from workers.probes.suites.suite import Suite
from workers.probes.timing.halt import Halt

ROLLOUTS = {"concurrency": [2], "window_seconds": 0.2, "turns": 1, "model_seconds": 0.01}
SCENARIOS = {
    "warm": {},
    "burst": {"warm": [3], "cold": []},
    "steady": {"rates": [10], "window_seconds": 0.2},
    "rollouts": ROLLOUTS,
}


class ListFailsOnce(ProcessDriver):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._lists = count()

    def leftovers(self):
        if next(self._lists) == 0:
            raise DriverError("503")
        return super().leftovers()


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_one_failed_list_leaves_its_rounds_teardowns_unverified(tmp_path, scenario):
    suite = {scenario: SCENARIOS[scenario] | {"rounds": 2}}
    outcome = probe(process_driver(tmp_path, ListFailsOnce), suite, warm_up=0)
    assert (outcome.errors, outcome.of_kind(TeardownsFailed)) == (set(), [])
    first_round = sum(each.round == 0 for each in outcome.samples("teardown"))
    assert [(each.check, each.trials, each.error) for each in outcome.facts.unverified] == [
        ("teardown", first_round, "its sandboxes could not be listed: 503")
    ]
    assert not outcome.of_kind(BackendKnown)[-1].teardown_verified


def test_a_backend_that_dies_late_in_a_window_keeps_its_successes(tmp_path):
    class Dying(ProcessDriver):
        started = 0

        def create(self, name):
            self.started += 1
            self.settle()
            super().create(name)

        def settle(self):
            if self.started > 2:
                raise DriverError("connection refused")

        def leftovers(self):
            raise DriverError("connection refused")

    suite = {"steady": {"rounds": 1, "rates": [10], "window_seconds": 0.4}}
    outcome = probe(process_driver(tmp_path, Dying), suite, warm_up=0)
    assert not outcome.of_kind(TeardownsFailed)
    sound = [each for each in outcome.samples("teardown") if each.status == "ok"]
    assert 0 < len(sound) == outcome.facts.unverified[0].trials < len(outcome.samples("startup"))


def search(driver, searches, up_to, warm_up=0, max_failures=0.5):
    suite = Suite.model_validate({"version": 1, "warm_up": warm_up, "scenarios": {"rollouts": ROLLOUTS}})
    backend = ProbedBackend("only", driver, Halt())
    rounds = Rounds([backend], [Image("standard")], Outcome().told.append, 1, read_host_busy=lambda: None)
    CapacitySearch(rounds, suite, Limits(up_to=up_to, max_failures=max_failures)).run(searches.append)
    backend.close()
    return backend


def test_a_failed_list_does_not_lower_a_capacity(tmp_path):
    searches = []
    backend = search(process_driver(tmp_path, ListFailsOnce), searches, up_to=1)
    assert {each.failed for each in searches[-1].attempts} == {0}
    assert backend.facts.has_unverified_teardowns


def test_a_figure_that_is_never_given_fails_no_start(tmp_path):
    class Silent(ProcessDriver):
        closed = threading.Event()

        def memory_bytes(self, name):
            self.closed.wait()

        def close(self):
            self.closed.set()

    suite = {"burst": {"rounds": 1, "warm": [2], "cold": [], "deadline_seconds": 2}}
    outcome = probe(process_driver(tmp_path, Silent), suite, warm_up=0)
    assert (outcome.errors, len(outcome.samples("teardown"))) == (set(), 2)


def test_a_backend_that_dies_late_in_a_search_is_not_given_a_capacity_of_zero(tmp_path):
    class Dying(ProcessDriver):
        def create(self, name):
            if any(each.held for each in searches):
                raise DriverError("connection refused")
            super().create(name)

    searches = []
    backend = search(process_driver(tmp_path, Dying), searches, up_to=2)
    assert (searches[-1].capacity, searches[-1].held.concurrency) == (None, 1)
    assert list(backend.facts.refusals.values()) == [
        "it stopped working, and failed every rollout at 1 at once"
    ]


@pytest.mark.parametrize("warm_up", [0, 1], ids=["after a rollout", "after the warm-up"])
def test_a_backend_that_dies_in_the_first_window_is_not_given_a_capacity_of_zero(tmp_path, warm_up):
    starts = count()

    class Dying(ProcessDriver):
        def create(self, name):
            if next(starts):
                raise DriverError("connection refused")
            super().create(name)

    searches = []
    backend = search(process_driver(tmp_path, Dying), searches, 2, warm_up, max_failures=0)
    assert searches[-1].capacity is None
    assert list(backend.facts.refusals.values()) == [
        "it stopped working, and can no longer start a sandbox: connection refused"
    ]


def test_a_backend_that_starts_sandboxes_and_loses_them_all_has_a_capacity_of_zero(tmp_path):
    class Losing(ProcessDriver):
        def exec(self, name, command):
            if command.startswith("state=0"):
                raise DriverError("404")
            return super().exec(name, command)

    searches = []
    backend = search(process_driver(tmp_path, Losing), searches, up_to=2)
    assert (searches[-1].capacity, backend.facts.refusals) == (0, {})
