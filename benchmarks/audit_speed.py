"""Auditing made-up Harbor jobs of 10,000 and 100,000 trials, and the larger one's page."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from random import Random

import httpx

from benchmarks.figures import show
from benchmarks.workplace import environment, envtax, home
from tests.support.installation import Installation
from tests.support.logs import write_trial

TURNS, AT_ONCE, TASKS = 40, 64, 500
# With the reply and the tool call, a step takes about 1.4 kB, as in Harbor's own test trajectories.
OUTPUT = "a line of what the command printed\n" * 20
REQUESTS = 40


def main() -> None:
    envtax("job", "list")  # makes the database
    job = home() / "job"
    _write_trials(job, range(10_000))
    loading, auditing, peaks = zip(*((_load_seconds(job), *_audit(job)) for _ in range(3)), strict=True)
    show("json.load of 10,000 trials, median of 3", load_seconds := statistics.median(loading), " s")
    show("their audit", small_seconds := statistics.median(auditing), " s")
    show("the audit over json.load", small_seconds / load_seconds, at_most=4)
    show("its memory", max(peaks), " MB", at_most=400)

    _write_trials(job, range(10_000, 100_000))
    large_seconds, peak = _audit(job, keep=True)
    show("the audit of 100,000", large_seconds, " s")
    show("its memory", peak, " MB")
    show("its time for each trial, over that at 10,000", large_seconds / 10 / small_seconds, at_most=1.2)
    shutil.rmtree(job)
    _time_pages()


def _write_trials(job: Path, numbers: range) -> None:
    for number in numbers:
        chance = Random(number)
        turns = [
            (
                chance.lognormvariate(1, 0.8),
                f"python -m pytest tests/test_{chance.randrange(5000)}.py",
                chance.random(),
            )
            for _ in range(TURNS)
        ]
        at = 250 * (number // AT_ONCE) + chance.uniform(0, 60)
        name = f"task-{number % TASKS}__{number}"
        write_trial(job, name, at, startup=chance.uniform(2, 20), turns=turns, text=OUTPUT)
    os.sync()


def _load_seconds(job: Path) -> float:
    """Of the files that the audit reads."""
    started = time.monotonic()
    for trial in job.iterdir():
        for name in ("result.json", "agent/trajectory.json"):
            with (trial / name).open() as file:
                json.load(file)
    return time.monotonic() - started


def _audit(job: Path, keep: bool = False) -> tuple[float, float]:
    """The whole command's seconds, and its peak memory in MB."""
    command = [sys.executable, "-m", "dashboard", "audit", str(job), "--json"]
    started = time.monotonic()
    with subprocess.Popen(command, env=environment(home()), stdout=subprocess.PIPE) as process:
        assert process.stdout
        audit = json.load(process.stdout)
        peak_kb = os.wait4(process.pid, 0)[2].ru_maxrss
    seconds = time.monotonic() - started
    envtax("job", "publish" if keep else "delete", audit["job"])
    return seconds, peak_kb / 1000


def _time_pages() -> None:
    with Installation(home()) as installation, httpx.Client(trust_env=False, timeout=60) as client:
        job = installation.json(
            "job", "show", installation.run("job", "list").stdout.splitlines()[1].split()[0]
        )
        address = f"{installation.web('--processes', 1).url}/jobs/{job['job']}/"
        client.get(address).raise_for_status()
        for query in ("", "?page=2500", "?order=slowest"):
            times = []
            for _ in range(REQUESTS):
                started = time.monotonic()
                client.get(address + query).raise_for_status()
                times.append(1000 * (time.monotonic() - started))
            show(f"the job's page{query}, p95", statistics.quantiles(times, n=20)[-1], " ms", at_most=200)
