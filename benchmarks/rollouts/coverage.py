"""How often the observed tax's interval holds the truth, in seeded simulation."""

from datetime import UTC, datetime, timedelta
from itertools import count, product

import numpy as np

from benchmarks.calibration import MIN_COVERAGE, REPEATS, SHAPES, Random
from benchmarks.figures import show
from measurements.samples import Sample
from measurements.statistics.windows.observed_tax import observed_tax
from measurements.statistics.windows.tally import Tally

CONCURRENCY = 4
WAIT_MS, ENVIRONMENT_MS, SIGMA = 1000, 200, 0.47
# Windows, and the length of each in seconds.
LAYOUTS = ((6, 5), (10, 5), (1, 30))
# All rollouts that start within a spell share its slowness, as they do on a real node.
SPELL_SECONDS = 2.5
START = datetime(2026, 1, 1, tzinfo=UTC)


def simulate(shape: str, windows: int, seconds: float, random: Random) -> Tally:
    tally, numbers = Tally(), count()
    for window in range(windows):
        slowness = SHAPES[shape](random, int(seconds / SPELL_SECONDS) + 1)
        for slot in range(CONCURRENCY):
            at = slot / CONCURRENCY * (WAIT_MS + ENVIRONMENT_MS) / 1000
            while at < seconds:
                half = ENVIRONMENT_MS / 2 * slowness[int(at / SPELL_SECONDS)] * random.lognormal(0, 0.1)
                waited = WAIT_MS * random.lognormal(-(SIGMA**2) / 2, SIGMA)
                began, trial = START + timedelta(seconds=2 * window * seconds + at), next(numbers)
                ends = began + timedelta(milliseconds=half + waited)
                tally.add(
                    [
                        Sample(
                            trial, "startup", duration_ms=half, round=window, started_at=began, age_ms=half
                        ),
                        Sample(
                            trial,
                            "teardown",
                            duration_ms=half,
                            round=window,
                            started_at=ends,
                            age_ms=2 * half + waited,
                            waited_ms=waited,
                        ),
                    ]
                )
                at += (2 * half + waited) / 1000
    return tally


def true_tax(shape: str, seconds: float) -> float:
    """Over very many windows, and by none of the code under test but the making of samples."""
    random, waited, lives = np.random.default_rng(0), 0.0, 0.0
    for _ in range(int(20_000 / seconds)):
        for sample in simulate(shape, 1, seconds, random).kept.samples:
            if sample.waited_ms and sample.age_ms:
                waited, lives = waited + sample.waited_ms, lives + sample.age_ms
    return 1 - waited / lives


def coverage(shape: str, windows: int, seconds: float, repeats: int = REPEATS) -> float:
    truth, random, held = true_tax(shape, seconds), np.random.default_rng(1), 0
    for _ in range(repeats):
        found = observed_tax(simulate(shape, windows, seconds, random), CONCURRENCY)
        assert found and found.low is not None and found.high is not None
        held += found.low <= truth <= found.high
    return held / repeats


def main() -> None:
    for shape, (windows, seconds) in product(SHAPES, LAYOUTS):
        if shape != "drifting":  # without its drift it is only a narrower skewed one
            what = f"interval holds: {shape}, {windows} of {seconds} s"
            show(what, 100 * coverage(shape, windows, seconds), "%", at_least=100 * MIN_COVERAGE)
