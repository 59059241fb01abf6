"""Public pages from the real web server, timed on loopback from the request to the last byte."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from itertools import count
from urllib.parse import urlsplit

import numpy as np
import psycopg

from benchmarks.figures import show
from tests.support.installation import Installation

PLAIN_PAGES = (
    *("/", "/tax/", "/backends/", "/backends/eager/", "/runs/", "/claims/", "/claims/ledger.json"),
    *("/compare/", "/report/", "/submit/", "/method/", "/healthz"),
)
# A quick page is asked more often, since a small hiccup moves its p95 more.
FEWEST_REQUESTS, MOST_REQUESTS, SECONDS_A_PAGE = 80, 600, 3
READERS = 20
PATIENCE_SECONDS = 60


def addresses(installation: Installation) -> dict[str, list[str]]:
    """By page. Where there are several, each request asks for the next, so no cache of pages can help."""
    with psycopg.connect(installation.environment["DATABASE_URL"]) as database:
        newest = "SELECT id FROM measurements_run WHERE {} ORDER BY created_at DESC LIMIT %s"
        runs = [run for (run,) in database.execute(newest.format("true"), [MOST_REQUESTS + 2])]
        [(standard,)] = database.execute(newest.format("recorded_conditions ->> 'suite' = 'standard'"), [1])
        [(series,)] = database.execute(
            "SELECT s.id FROM measurements_series s JOIN measurements_participant p ON p.id = participant_id "
            "WHERE run_id = %s AND name = 'eager' AND concurrency = 16",
            [standard],
        )
        [(claim,)] = database.execute(
            "SELECT slug FROM claims_claim c JOIN claims_citation ON claim_id = c.id "
            "GROUP BY slug ORDER BY count(*) DESC, slug LIMIT 1"
        )
    return {address: [address] for address in PLAIN_PAGES} | {
        "compare, two backends": ["/compare/?backend=eager&backend=docker"],
        "compare, bursts of a standard run": [f"/compare/?run={standard}&scenario=burst"],
        "compare, another run each time": [f"/compare/?run={run}" for run in runs[1:]],
        "front, another run each time": [f"/?run={run}" for run in runs[1:]],
        "tax, another workload each time": [f"/tax/?turns={turns}" for turns in range(2, MOST_REQUESTS + 3)],
        "tax, another count of rollouts": [
            f"/tax/?rollouts={count}" for count in range(2, MOST_REQUESTS + 3)
        ],
        "the last page of runs": ["/runs/?page=1000000"],
        "another run each time": [f"/runs/{run}/" for run in runs],
        "bursts of a standard run": [f"/runs/{standard}/?scenario=burst"],
        "a series": [f"/runs/{standard}/series/{series}/"],
        "a trial": [f"/runs/{standard}/series/{series}/trials/3/"],
        "a claim": [f"/claims/{claim}/"],
    }


def latencies(small: Installation, large: Installation) -> None:
    """The two servers take turns request by request, so that the machine's drift cancels in the ratio."""
    with serving(small, "--processes", "1") as one, serving(large, "--processes", "1") as other:
        of_small, of_large = addresses(small), addresses(large)
        print(f"  {'ms':42}{'smaller database':>21}{'larger database':>21}{'ratio of':>14}")
        print(f"  {'requests':>42}{'  first median    p95' * 2} median    p95")
        p95s = {}
        for page in of_small:
            with connect(one) as to_small, connect(other) as to_large:
                first, *rest = _turns(to_small, of_small[page], to_large, of_large[page])
            middle, p95s[page] = np.percentile(rest, [50, 95], axis=0)
            cells = "".join(
                f"{ms:7.1f}" for side in zip(first, middle, p95s[page], strict=True) for ms in side
            )
            growth = "".join(f"{larger / smaller:7.2f}" for smaller, larger in (middle, p95s[page]))
            print(f"  {page:36}{len(rest):6}{cells}{growth}", flush=True)
    slowest = max(p95s, key=lambda page: p95s[page][0])
    show(f"highest p95 on the smaller database ({slowest})", p95s[slowest][0], " ms", at_most=100)
    ratios = {page: larger / smaller for page, (smaller, larger) in p95s.items()}
    steepest = max(ratios, key=ratios.__getitem__)
    show(f"highest ratio ({steepest})", ratios[steepest], at_most=1.2)


def _turns(
    one: HTTPConnection, of_one: list[str], other: HTTPConnection, of_other: list[str]
) -> Iterator[tuple[float, float]]:
    """A page with several addresses ends when they do, since a second visit would be cached."""
    repeats = MOST_REQUESTS + 1 if len(of_one) == 1 else 1
    until = time.monotonic() + SECONDS_A_PAGE
    for turn, (here, there) in enumerate(zip(of_one * repeats, of_other * repeats, strict=False)):
        if turn > FEWEST_REQUESTS and time.monotonic() > until:
            return
        yield get(one, here), get(other, there)


def readers(installation: Installation, seconds: float) -> None:
    """Each asks for one page after another without a pause, while `envtax measure` stores real runs."""
    pages = [each[0] for each in addresses(installation).values()]
    with serving(installation) as port, ThreadPoolExecutor(READERS) as pool:
        until = time.monotonic() + seconds

        def read(first: int) -> list[float | None]:
            times: list[float | None] = []
            for place in count(first):
                if time.monotonic() > until:
                    break
                try:
                    with connect(port) as server:
                        times.append(get(server, pages[place % len(pages)]))
                except (OSError, HTTPException) as error:
                    print(f"  {error!r}")
                    times.append(None)
            return times

        reading = pool.map(read, range(READERS))
        runs = 0
        while time.monotonic() < until:
            installation.run("measure", "process", "--scenario", "warm", "--trials", 50)
            runs += 1
        times = [ms for reader in reading for ms in reader]
    answered = [ms for ms in times if ms is not None]
    what = f"{READERS} readers for {seconds:g} s, {len(times):,} requests, {runs} runs stored"
    show(f"{what}: errors", len(times) - len(answered), at_most=0)
    show("their p95, queueing included", float(np.percentile(answered, 95)), " ms")


@contextmanager
def serving(installation: Installation, *options: str) -> Iterator[int]:
    with installation:
        port = urlsplit(installation.web(*options).url).port
        with connect(port) as server:
            get(server, "/static/envtax/envtax.css")
        yield port


def connect(port: int) -> closing[HTTPConnection]:
    return closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS))


def get(server: HTTPConnection, address: str) -> float:
    began = time.perf_counter()
    server.request("GET", address)
    response = server.getresponse()
    response.read()
    if response.status != 200:
        raise HTTPException(f"{address} answered {response.status}")
    return 1000 * (time.perf_counter() - began)
