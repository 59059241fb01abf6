"""How soon `scripts/run` shows a chart on an empty data folder, and serves pages the second time."""

import csv
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from benchmarks.figures import show
from benchmarks.workplace import environment, home

SCRIPT = Path(__file__).parent.parent / "scripts" / "run"
# As a page that somebody watches would.
POLL_SECONDS = 3


def main() -> None:
    started = time.monotonic()
    with _running() as site:
        while 'class="chart"' not in site.get("/").text:
            time.sleep(POLL_SECONDS)
        show("first chart", time.monotonic() - started, " s", at_most=60)
        while (rows := _summary(site))[0]["run_status"] == "running":
            time.sleep(POLL_SECONDS)
        show(f"quick suite {rows[0]['run_status']}", time.monotonic() - started, " s", at_most=300)
        measured = sorted({row["backend"] for row in rows if row["median_ms"]})
        show(f"failures on {', '.join(measured)}", sum(int(row["failed"] or 0) for row in rows), at_most=0)
    started = time.monotonic()
    with _running() as site:
        site.get("/").raise_for_status()
        show("second start, to the front page", time.monotonic() - started, " s", at_most=5)


def _summary(site: httpx.Client) -> list[dict[str, str]]:
    return list(csv.DictReader(site.get("/export/summary.csv").content.decode("utf-8-sig").splitlines()))


@contextmanager
def _running() -> Iterator[httpx.Client]:
    env = environment(home() / "first-run") | {"DOCKER_HOST": ""}
    with subprocess.Popen([SCRIPT, "--port", "0"], env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            with httpx.Client(
                base_url=process.stdout.readline().split()[-1], timeout=60, trust_env=False
            ) as site:
                yield site
        finally:
            process.send_signal(signal.SIGINT)
