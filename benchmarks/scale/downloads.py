"""Pages while many slow readers download the samples CSV, from the moment that they all start."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from statistics import median
from urllib.parse import urlsplit

import psutil

from benchmarks.figures import show
from benchmarks.scale.pages import PLAIN_PAGES, connect, get
from tests.support.installation import Installation

SAMPLES_CSV = "/export/samples.csv"
READERS = 50
BYTES_PER_SECOND = 50_000
READS_PER_SECOND = 5
# Downloads pause for pages, so pages asked for without a break would never meet one at work.
SECONDS_BETWEEN_PAGES = 0.1
REPEATS = 3


def main(database: str, installation: Installation, seconds: float) -> None:
    for command in ("up", "web"):
        with installation:
            server = installation.up("--no-measure") if command == "up" else installation.web()
            _measure(f"{database}, envtax {command}", urlsplit(server.url).port, server.pid, seconds)


def _measure(setting: str, port: int, pid: int, seconds: float) -> None:
    for page in PLAIN_PAGES * REPEATS:  # a page's first request loads its templates
        _milliseconds(port, page)
    alone = median(_milliseconds(port, SAMPLES_CSV) for _ in range(REPEATS)) / 1000
    show(f"{setting}: one fast download, median of {REPEATS}", alone, " s")
    before = _megabytes(pid)
    with ThreadPoolExecutor(READERS) as pool:
        until = time.monotonic() + seconds
        reading = pool.map(_read_slowly, [port] * READERS, [until] * READERS)
        times, pages = [], cycle(PLAIN_PAGES)
        while time.monotonic() < until - 1:
            times.append(_milliseconds(port, next(pages)))
            time.sleep(SECONDS_BETWEEN_PAGES)
        grown = _megabytes(pid) - before
        rates = [received / seconds / 1000 for received in reading]
    show(
        f"{setting}: slowest of {len(times)} pages beside {READERS} readers", max(times), " ms", at_most=1000
    )
    show("their median", median(times), " ms")
    show("the slowest reader, its wait for the first byte included", min(rates), " kB/s")
    show("memory that the server gained", grown, " MB")


def _read_slowly(port: int, until: float) -> int:
    with connect(port) as server:
        server.request("GET", SAMPLES_CSV)
        response, received = server.getresponse(), 0
        assert response.status == 200, response.status
        while time.monotonic() < until:
            received += len(response.read(BYTES_PER_SECOND // READS_PER_SECOND))
            time.sleep(1 / READS_PER_SECOND)
        return received


def _milliseconds(port: int, address: str) -> float:
    with connect(port) as server:
        return get(server, address)


def _megabytes(pid: int) -> float:
    return sum(each.memory_info().rss for each in psutil.Process(pid).children(recursive=True)) / 1e6
