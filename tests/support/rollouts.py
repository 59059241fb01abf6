"""Backends with the faults of real RL runs, and made-up rollouts whose every time is known."""

import shutil
import threading
import time
from collections import deque
from datetime import timedelta
from itertools import count

from measurements.samples import Case, Sample, Status
from measurements.statistics.summary import summarize
from tests.support.factories import START
from workers.drivers.contract import DriverError
from workers.drivers.process import ProcessDriver
from workers.probes.events import SamplesTaken

ROLLOUTS = Case("rollouts", concurrency=4)


class Aging(ProcessDriver):
    """Every `nth` sandbox of a window meets `fate` at its fourth command, which is its second step."""

    nth = 5

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._numbers, self._commands_left = count(1), {}

    def create(self, name):
        super().create(name)
        if name.rpartition("-")[2].isdigit() and next(self._numbers) % self.nth == 0:
            self._commands_left[name] = 4

    def exec(self, name, command):
        if name in self._commands_left:
            self._commands_left[name] -= 1
            if not self._commands_left[name]:
                self.fate(self.site.folder / name)
        return super().exec(name, command)


class Vanishing(Aging):
    def fate(self, folder):
        raise DriverError("404: no such sandbox")


class Emptying(Aging):
    def fate(self, folder):
        shutil.rmtree(folder)
        folder.mkdir()


class Slowing(ProcessDriver):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._numbers = count()

    def create(self, name):
        time.sleep(0.003 * next(self._numbers))
        super().create(name)


class OneAtATime(ProcessDriver):
    turn = threading.Lock()

    def exec(self, name, command):
        with self.turn:
            return super().exec(name, command)


class RateLimited(ProcessDriver):
    per_second = 5

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._accepted, self._turn = deque([0.0] * self.per_second, self.per_second), threading.Lock()

    def create(self, name):
        with self._turn:
            if time.monotonic() - self._accepted[0] < 1:
                raise DriverError("429: slow down")
            self._accepted.append(time.monotonic())
        super().create(name)


def summary_of(outcome):
    [case] = {event.case for event in outcome.of_kind(SamplesTaken)}
    return summarize(case, outcome.samples())


def rollout(
    trial,
    at,
    *,
    round=0,
    startup=100,
    step=10,
    teardown=50,
    wait=1000,
    turns=3,
    error="",
    batch=None,
    **fields,
):
    """Its samples, each with `fields`. `at` is in seconds, the rest in ms. An error fails its last step."""
    samples, age, waited = [], 0, 0
    operations = [("startup", 0, startup), *[("step", wait, step)] * turns, ("teardown", 0, teardown)]
    if error:
        operations.pop()
    for place, (metric, before, ms) in enumerate(operations, 1):
        began = START + timedelta(seconds=at, milliseconds=age + before)
        age, waited = age + before + ms, waited + before
        outcome = {"duration_ms": ms}
        if error and place == len(operations):
            outcome = {"status": Status.FAILED, "error": error, "lost_ms": ms}
        shared = {"round": round, "started_at": began, "age_ms": age, "waited_ms": waited, "batch": batch}
        samples.append(Sample(trial, metric, **shared, **outcome, **fields))
    return samples


def window(seconds, *, concurrency=4, round=0, shaped=lambda trial, at: {}, **shape):
    """Slots that are staggered over one life, and each filled again at once. `shaped` changes one rollout."""
    life = rollout(0, 0, **shape)[-1].age_ms / 1000
    samples, numbers, opens = [], count(round * 10**6), round * 2 * seconds
    for slot in range(concurrency):
        at = slot * life / concurrency
        while at < seconds:
            trial = next(numbers)
            samples += rollout(trial, opens + at, round=round, **shape | shaped(trial, at))
            at += samples[-1].age_ms / 1000
    return samples
