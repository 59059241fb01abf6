"""Ten thousand rollouts on a driver that does nothing, through `envtax measure`, with every sample stored."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.figures import show
from benchmarks.scale.pages import connect, get, serving
from benchmarks.workplace import environment, envtax, home, latest_summary
from tests.support.installation import Installation

IN_FLIGHT = 10_000
MINUTES = int(os.environ.get("ENVTAX_ROLLOUTS_MINUTES", 30))
EARLY_MINUTES = min(5, MINUTES)
PAGE_REQUESTS = 200
START_SECONDS = 15
SUITE = f"""
version = 1
[scenarios.rollouts]
concurrency = [{IN_FLIGHT}]
rounds = 1
window_seconds = {60 * MINUTES}
turns = 20
model_seconds = 8
"""


def main() -> None:
    _install_driver()
    envtax("backend", "add", "empty", "--driver", "delaying")
    (home() / "empty.toml").write_text(SUITE)
    command = [sys.executable, "-m", "dashboard", "measure", "empty", "--suite", str(home() / "empty.toml")]
    megabytes: dict[int, float] = {}
    """By minute, the most in use."""
    with subprocess.Popen(command, env=environment(home()), stdout=subprocess.DEVNULL) as measuring:
        began, is_cancelled = time.monotonic(), False
        while measuring.poll() is None:
            # The slowest rollouts would take another ten minutes to end, under hardly any load.
            if not is_cancelled and time.monotonic() - began > 60 * MINUTES + START_SECONDS:
                measuring.send_signal(signal.SIGINT)
                is_cancelled = True
            minute = int((time.monotonic() - began) / 60) + 1
            megabytes[minute] = max(megabytes.get(minute, 0), _megabytes(measuring.pid))
            time.sleep(1)
    startup = latest_summary("empty")["startup"]
    show("mean in flight", float(startup["mean_in_flight"] or 0), at_least=0.99 * IN_FLIGHT)
    show("p95 lateness", float(startup["late_p95_ms"]), " ms", at_most=20)
    show("most memory", max(megabytes.values()), " MB", at_most=600)
    show(
        f"memory at {MINUTES} minutes over that at {EARLY_MINUTES}",
        megabytes[MINUTES] / megabytes[EARLY_MINUTES],
        at_most=1.1,
    )
    print("  MB by minute:", *(f"{each:.0f}" for each in megabytes.values()))
    _time_page(startup["run"])


def _time_page(run: str) -> None:
    installation = Installation(home(), DATABASE_URL="", CELERY_BROKER_URL="")
    with closing(sqlite3.connect(home() / "envtax.sqlite3")) as database:
        [(samples,)] = database.execute("SELECT count(*) FROM measurements_storedsample")
    with serving(installation, "--processes", "1") as port, connect(port) as server:
        first, *rest = (get(server, f"/runs/{run}/") for _ in range(PAGE_REQUESTS + 1))
    show("samples stored", samples / 1e6, " million", at_least=2)
    show("the run's page, from a server that has just started", first, " ms")
    show("the run's page after that, p95", float(np.percentile(rest, 95)), " ms", at_most=100)


def _install_driver() -> None:
    """As a plug-in, for the commands that this process starts."""
    package = home() / "plug-ins" / "delaying-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: delaying")
    (package / "entry_points.txt").write_text(
        "[envtax.drivers]\ndelaying = benchmarks.delaying_driver:DelayingDriver"
    )
    os.environ["PYTHONPATH"] = os.pathsep.join([str(package.parent), str(Path(__file__).parents[2])])


def _megabytes(pid: int) -> float:
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]) / 1e6
    return 0
