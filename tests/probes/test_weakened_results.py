"""A busy host and a failed warm-up are recorded with the samples that they weaken."""

import os
import subprocess
from itertools import count

import pytest

from measurements.samples import Case
from measurements.statistics.summary import BUSY_HOST_SHARE, summarize
from tests.support.probing import command_driver, probe, process_driver
from workers.drivers.contract import DriverError
from workers.drivers.process import ProcessDriver
from workers.probes.host import busy_share

WARM = Case("warm")


def test_the_host_is_read_between_rounds_once_every_backend_has_settled(tmp_path):
    unsettled, shares = set(), [0.1, 0.5, 0.3]

    class Restless(ProcessDriver):
        def create(self, name):
            unsettled.add(self)
            super().create(name)

        def settle(self):
            unsettled.discard(self)

    def read():
        assert not unsettled
        return shares.pop(0)

    drivers = {name: process_driver(tmp_path / name, Restless) for name in "ab"}
    outcome = probe(drivers, {"warm": {"rounds": 3}}, busy=read)

    for name in drivers:
        assert [each.host_busy for each in outcome.samples("startup", name)] == [0.1, 0.5, 0.3]
        assert summarize(WARM, outcome.samples(backend=name)).busy_host


def test_a_long_stage_has_few_pauses_spread_over_it(tmp_path):
    outcome = probe(process_driver(tmp_path), {"warm": {"rounds": 25}}, busy=lambda: 0.0, execs=1)
    assert [each.round for each in outcome.samples() if each.host_busy == 0] == list(range(0, 25, 3))


def test_a_host_with_every_core_at_work_is_busy():
    cores = len(os.sched_getaffinity(0))
    if cores < os.cpu_count():
        pytest.skip("this process may not use every core")
    spin = ["sh", "-c", "echo; while :; do :; done"]
    spinners = [subprocess.Popen(spin, stdout=subprocess.PIPE) for _ in range(cores)]
    try:
        for each in spinners:
            each.stdout.readline()
        assert BUSY_HOST_SHARE < max(busy_share() for _ in range(3)) <= 1
    finally:
        for each in spinners:
            each.kill()
            each.communicate()


@pytest.mark.parametrize(
    ("warm_ups", "failing_starts", "unwarmed"),
    [(1, {0}, [0]), (1, {0, 1}, [0, 1]), (1, {1}, []), (2, {0}, []), (2, {1}, [0])],
)
def test_after_a_failed_warm_up_no_trial_is_warm_until_one_has_run(
    tmp_path, warm_ups, failing_starts, unwarmed
):
    starts = count()

    class Pulling(ProcessDriver):
        def create(self, name):
            if next(starts) in failing_starts:
                raise DriverError("the pull timed out")
            super().create(name)

    samples = probe(process_driver(tmp_path, Pulling), {"warm": {"rounds": 3}}, warm_up=warm_ups).samples()

    assert [each.warm_up_error for each in samples] == [
        "the pull timed out" if each.round in unwarmed else "" for each in samples
    ]
    summary = summarize(WARM, samples)
    assert (summary.trials, summary.unwarmed_trials) == (3, len(unwarmed))


def test_a_warm_up_whose_sandbox_stays_has_still_warmed_the_backend(tmp_path):
    outcome = probe(command_driver(tmp_path, stop="true"), {"warm": {"rounds": 1}})
    assert outcome.errors == {"still listed after teardown"}
    assert not any(each.warm_up_error for each in outcome.samples())
