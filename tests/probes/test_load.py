import threading
from datetime import timedelta
from itertools import count, pairwise

import pytest

from tests.support.probing import Outcome, probe, process_driver
from workers.drivers.contract import DriverError
from workers.drivers.process import ProcessDriver
from workers.probes.timing.causes import OutOfThreads


def test_a_burst_is_requested_at_once_and_kept_until_the_last_is_ready(tmp_path):
    alive_at_teardown, numbers = [], count()
    all_requested = threading.Barrier(8)

    class Counting(ProcessDriver):
        def create(self, name):
            if next(numbers):  # the first is the warm-up
                all_requested.wait(60)
            super().create(name)

        def memory_bytes(self, name):
            alive_at_teardown.append(len(self.leftovers()))
            return 4096

    outcome = probe(process_driver(tmp_path, Counting), {"burst": {"rounds": 2, "warm": [8], "cold": []}})
    startups = outcome.samples("startup", concurrency=8)
    assert not outcome.errors
    assert alive_at_teardown == [8] * 16
    assert [sample.round for sample in startups] == [0] * 8 + [1] * 8
    assert len({sample.trial for sample in startups}) == 16
    assert all(sample.late_ms >= 0 and sample.memory_bytes == 4096 for sample in startups)


def test_failures_in_a_burst_hold_up_nobody(tmp_path):
    numbers = count()

    class HalfFull(ProcessDriver):
        def create(self, name):
            if next(numbers) % 2:
                raise DriverError("full")
            super().create(name)

    outcome = probe(process_driver(tmp_path, HalfFull), {"burst": {"rounds": 1, "warm": [6], "cold": []}})
    assert sorted(sample.error for sample in outcome.samples("startup")) == [""] * 3 + ["full"] * 3
    assert len(outcome.samples("teardown")) == 3


def test_steady_arrivals_wait_for_nobody_and_count_from_the_intended_start(tmp_path):
    numbers, all_arrived = count(), threading.Barrier(4)

    class Stalling(ProcessDriver):
        def create(self, name):
            if next(numbers):
                all_arrived.wait(60)
            super().create(name)

    scenario = {"steady": {"rounds": 1, "rates": [20], "window_seconds": 0.2}}
    startups = probe(process_driver(tmp_path, Stalling), scenario).samples("startup", variant="20/s")
    startups.sort(key=lambda each: each.trial)
    gaps = [later.started_at - earlier.started_at for earlier, later in pairwise(startups)]
    assert len(gaps) == 3
    assert all(abs(gap - timedelta(milliseconds=50)) < timedelta(microseconds=5) for gap in gaps)
    assert startups[0].duration_ms >= 150
    assert all(0 <= sample.late_ms <= sample.duration_ms for sample in startups)


@pytest.mark.parametrize("allowed", [0, 12], ids=["while preparing", "in the burst"])
def test_a_host_short_of_threads_ends_the_run_and_blames_no_backend(tmp_path, monkeypatch, allowed):
    start, started = threading.Thread.start, count()

    def refuse_the_rest(thread):
        if next(started) >= allowed:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr("workers.probes.timing.threads._idle", [])
    monkeypatch.setattr(threading.Thread, "start", refuse_the_rest)
    outcome = Outcome()
    with pytest.raises(OutOfThreads):
        probe(process_driver(tmp_path), {"burst": {"warm": [16], "cold": []}}, outcome=outcome)
    assert outcome.samples() == []


def test_a_window_short_of_a_thread_to_send_its_samples_blames_no_backend(tmp_path, monkeypatch):
    start = threading.Thread.start

    def refuse_the_event_loops(thread):
        if thread.name.startswith("asyncio"):
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", refuse_the_event_loops)
    with pytest.raises(OutOfThreads, match="lower the concurrency"):
        probe(process_driver(tmp_path), {"steady": {"rates": [10], "window_seconds": 0.1}})


def test_a_drivers_own_runtime_error_fails_its_round_and_not_the_run(tmp_path):
    class Unfinished(ProcessDriver):
        @property
        def splits_starts(self):
            raise NotImplementedError("not written yet")

    outcome = probe(process_driver(tmp_path, Unfinished), {"burst": {"warm": [4], "cold": []}})
    assert outcome.errors == {"outside the timer: NotImplementedError: not written yet"}
