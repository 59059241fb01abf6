"""On a clock that only the driver moves, every reading is exact."""

import gc
import sys
import threading

import pytest

from measurements.samples import Case, Status
from tests.support.csv_files import exported, rows_of
from tests.support.factories import make_run, store_series
from tests.support.probing import command_driver, probe, process_driver
from workers.drivers.contract import DriverError
from workers.drivers.process import ProcessDriver
from workers.probes.timing import stopwatch
from workers.probes.timing.garbage import collector_paused
from workers.probes.timing.halt import Halt, Halted, untimed
from workers.probes.timing.stopwatch import Stopwatch


@pytest.fixture
def ticking(monkeypatch):
    class Ticking(ProcessDriver):
        now_ms = 0

        def create(self, name):
            Ticking.now_ms += 200
            super().create(name)

        def exec(self, name, command):
            Ticking.now_ms += 50
            return super().exec(name, command)

        def destroy(self, name):
            Ticking.now_ms += 100
            super().destroy(name)

        def leftovers(self):
            Ticking.now_ms += 7000
            return super().leftovers()

        def memory_kills(self, name):
            Ticking.now_ms += 7000
            return 0

    monkeypatch.setattr(stopwatch, "now_ns", lambda: Ticking.now_ms * 1_000_000)
    return Ticking


def test_each_metric_covers_its_own_calls_and_no_check(tmp_path, ticking):
    samples = probe(process_driver(tmp_path, ticking), {"warm": {"rounds": 1}}).samples()
    assert [(sample.metric, sample.duration_ms) for sample in samples] == [
        ("create", 200),
        ("startup", 250),
        ("exec", 50),
        ("exec", 50),
        ("teardown", 100),
    ]


def test_asking_for_kills_and_pausing_are_in_no_reading(tmp_path, ticking):
    def pause():
        ticking.now_ms += 7000

    episode = {"rounds": 2, "caches": ["warm"], "steps": ["true", "true"], "verifier": "false", "reward": 0}
    outcome = probe(process_driver(tmp_path, ticking), {"episode": episode}, busy=pause)
    assert [sample.duration_ms for sample in outcome.samples()] == [200, 250, 50, 50, 50, 100] * 2


def test_a_failure_keeps_the_time_that_it_lost_and_no_duration(tmp_path, ticking):
    class Failing(ticking):
        def exec(self, name, command):
            super().exec(name, command)
            raise DriverError("out of\nluck")

    samples = probe(process_driver(tmp_path, Failing), {"warm": {"rounds": 1}}).samples()
    assert [(each.metric, each.status, each.duration_ms, each.lost_ms, each.error) for each in samples] == [
        ("create", Status.FAILED, None, 250, "out of luck"),
        ("startup", Status.FAILED, None, 250, "out of luck"),
    ]


@pytest.mark.django_db
def test_a_start_that_slows_down_is_flagged_in_the_summary_csv(tmp_path, ticking):
    starts_ms = iter([20, *range(20, 401, 20)])  # the first is the warm-up

    class Ageing(ticking):
        def create(self, name):
            ticking.now_ms += next(starts_ms)
            ProcessDriver.create(self, name)

    samples = probe(process_driver(tmp_path, Ageing), {"warm": {"rounds": 20}}).samples()
    store_series(make_run({}), "ageing", Case("warm"), samples)

    rows = {row["metric"]: row for row in rows_of(exported(summary=True))}
    assert {metric: (row["drifted"], float(row["drift"])) for metric, row in rows.items()} == {
        "create": ("true", 350 / 70),
        "startup": ("true", 400 / 120),
        "exec": ("false", 1),
        "teardown": ("false", 1),
    }
    assert 1 < float(rows["startup"]["drift_low"]) < 400 / 120 < float(rows["startup"]["drift_high"])


def test_real_waits_are_never_read_short(tmp_path):
    driver = command_driver(
        tmp_path,
        start='sleep 0.2; mkdir "$1"',
        exec='sleep 0.05; cd "$1" && sh -c "$2"',
        stop='sleep 0.1; rm -r "$1"',
    )
    outcome = probe(driver, {"warm": {"rounds": 1}})
    for metric, least_ms in {"create": 200, "startup": 250, "exec": 50, "teardown": 100}.items():
        assert min(sample.duration_ms for sample in outcome.samples(metric)) >= least_ms


@pytest.mark.parametrize("is_timed", [True, False])
def test_a_halt_ends_the_wait_for_a_call(is_timed):
    halt, never = Halt(), threading.Event()
    watch = Stopwatch(halt)

    def hang():
        halt.pull()
        never.wait()

    with pytest.raises(Halted):
        watch.run(lambda: watch.time(3600, hang)) if is_timed else untimed(hang, halt, 3600)
    never.set()


def test_no_garbage_is_collected_while_a_timer_runs():
    watch = Stopwatch(Halt())
    assert (watch.run(lambda: watch.time(60, gc.isenabled)).value, gc.isenabled()) == (False, True)


def test_the_event_loop_is_in_no_reading(monkeypatch):
    clock = threading.local()
    monkeypatch.setattr(stopwatch, "now_ns", lambda: getattr(clock, "ns", 0))
    clock.ns, watch = 10**9, Stopwatch(Halt())
    timing = watch.run(lambda: watch.time(60, lambda: setattr(clock, "ns", 7)))
    assert (timing.started_ns, timing.ended_ns) == (0, [7])


def test_a_long_pause_of_the_collector_collects_only_once_garbage_has_piled_up():
    passes = []
    gc.callbacks.append(note := lambda phase, _: passes.append(phase))
    try:
        with collector_paused() as collect_if_grown:
            passes.clear()
            collect_if_grown()
            assert passes == []
            cycle = [[] for _ in range(sys.getallocatedblocks() // 3)]
            cycle.append(cycle)
            del cycle
            collect_if_grown()
            collect_if_grown()
            assert passes == ["start", "stop"]
    finally:
        gc.callbacks.remove(note)
