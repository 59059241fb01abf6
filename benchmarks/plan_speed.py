"""Planning made-up jobs of 10,000 and 100,000 rollouts, against the SimPy model and against their audits."""

import gc
import json
import sqlite3
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any
from uuid import UUID

import httpx

from benchmarks.figures import show
from benchmarks.workplace import envtax, home
from measurements.jobs.schedule.columns import JobColumns
from measurements.jobs.schedule.recorded import RecordedJob
from tests.support.installation import Installation
from tests.support.schedules import predicted
from tests.support.training.log import Log
from tests.support.training.loop import Loop, Setup
from tests.support.training.work import Workload

SMALL, LARGE = 10_000, 100_000
WORKLOAD = Workload(steps=10, groups=125, group_size=4, turns=40, hanging=0.001)
SETUP = Setup(slots=256, starts=8, train=200, lag=0.001)
# A file may have only so many lines.
ROLLOUTS_A_FILE = 10_000
CHANGES: tuple[dict[str, Any], ...] = (
    {"slots": 500},
    {"starts": 64},
    {"pool": 256},
    {"timeout": 10},
    {"oversample": 0.25},
    {"asynchronous": True},
    {"backend": {"startup": -5, "exec": -0.5}},
    {"model_speed": 2},
    {"free": ("exec",)},
)
REPEATS, REQUESTS = 3, 40


def main() -> None:
    envtax("job", "list")  # makes the database
    gc.disable()  # searching the model's millions of objects would make it look slower than it is
    job, small = _measure(SMALL)
    _time_page(job)
    _, large = _measure(LARGE)
    for what, seconds in large.items():
        ratio = seconds / LARGE / (small[what] / SMALL)
        show(f"{what}: the time for each rollout at {LARGE:,}, over that at {SMALL:,}", ratio, at_most=1.2)
    gc.enable()


def _measure(rollouts: int) -> tuple[str, dict[str, float]]:
    """The job's ID, and the seconds of its slowest change and of its plan."""
    steps = _steps(rollouts)
    model_seconds, loop = _timed(lambda: Loop(steps, SETUP))
    show(f"the SimPy model of {rollouts:,} rollouts", model_seconds, " s")
    (folder := home() / f"job-{rollouts}").mkdir()
    for first in range(0, rollouts, ROLLOUTS_A_FILE):
        Log().write(loop, folder / f"{first}.csv", slice(first, first + ROLLOUTS_A_FILE))

    audit_seconds, audit = _timed(lambda: json.loads(envtax("audit", folder, "--json")))
    assert audit["limits"] == {"slots": SETUP.slots, "starts": SETUP.starts}, audit["limits"]
    plan_seconds = _median_seconds(lambda: envtax("plan", audit["job"], "--json"))
    show("envtax audit", audit_seconds, " s")
    show("envtax plan", plan_seconds, " s")
    show("the plan over the audit", plan_seconds / audit_seconds, at_most=0.5)

    job = _recorded(audit["job"])
    by_change = {next(iter(each)): _median_seconds(partial(_answer, job, each)) for each in CHANGES}
    name = max(by_change, key=by_change.__getitem__)
    show(f"the slowest change ({name}), with its interval and price", by_change[name], " s")
    show("that over the model", by_change[name] / model_seconds, at_most=0.02 if rollouts == LARGE else None)
    return audit["job"], {"the slowest change": by_change[name], "envtax plan": plan_seconds}


def _steps(rollouts: int) -> list[Any]:
    """Drawing millions of spans would take longer than all the rest, so groups come again under new names."""
    groups, chance = [group for step in WORKLOAD.draw(0) for group in step], Random(0)
    return [
        [
            [replace(each, name=f"{each.name}-{step}") for each in group]
            for group in chance.sample(groups, WORKLOAD.groups)
        ]
        for step in range(rollouts // (WORKLOAD.groups * WORKLOAD.group_size))
    ]


def _recorded(job: str) -> RecordedJob:
    """From the arrays that the audit stored."""
    with closing(sqlite3.connect(home() / "envtax.sqlite3")) as database:
        [[arrays]] = database.execute(
            "SELECT arrays FROM jobs_storedcolumns WHERE job_id = ?", [UUID(job).hex]
        )
    return RecordedJob(JobColumns.from_bytes(arrays))


def _answer(job: RecordedJob, change: dict[str, Any]) -> object:
    prediction = predicted(job, **change)
    return prediction.saved, prediction.interval, prediction.is_upper_bound, prediction.price


def _time_page(job: str) -> None:
    envtax("job", "publish", job)
    with Installation(home()) as installation, httpx.Client(trust_env=False, timeout=60) as client:
        address = f"{installation.web('--processes', 1).url}/jobs/{job}/plan/"
        client.get(address).raise_for_status()
        # Each input is new, so that no cache can answer it.
        inputs = [
            {f"set_{name}": first + number * step}
            for number in range(REQUESTS // 5)
            for name, first, step in (
                *(("slots", 300, 10), ("starts", 10, 2), ("pool", 100, 10)),
                *(("timeout", 10, 5), ("oversample", 0.1, 0.05)),
            )
        ]
        times = [
            1000 * _timed(lambda: client.get(f"{address}change/", params=each).raise_for_status())[0]  # noqa: B023
            for each in inputs
        ]
    p95 = statistics.quantiles(times, n=20)[-1]
    show("the plan page's answer to a changed input, p95", p95, " ms", at_most=200)


def _median_seconds(work: Callable[[], object]) -> float:
    return statistics.median(_timed(work)[0] for _ in range(REPEATS))


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.monotonic()
    result = work()
    return time.monotonic() - started, result
