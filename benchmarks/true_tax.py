"""Does `envtax tax` predict the share of wall time that real iterations lose?"""

import json
import math
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from random import Random
from statistics import NormalDist

from benchmarks.figures import show
from benchmarks.workplace import envtax, home, ready, spec
from workers.drivers.contract import AnyDriver
from workers.probes.backend import ProbedBackend
from workers.probes.proof import Proof

BACKENDS = ("eager", "dsec-style")
ROLLOUTS = (1, 8)
SPREADS = (0.0, 0.5)
TURNS = 5
MODEL_SECONDS = 0.3
TRAIN_SECONDS = 0
ITERATIONS = 10
SUITE = f"version = 1\n[scenarios.burst]\nrounds = 10\nwarm = []\ncold = {list(ROLLOUTS)}\n"


def main() -> None:
    suite = home() / "bursts.toml"
    suite.write_text(SUITE)
    envtax("measure", *BACKENDS, "--suite", suite)
    with ready(*map(spec, BACKENDS), concurrency=max(ROLLOUTS)) as bench:
        for backend in bench.backends:
            _iterate(backend, [0])  # the same warm-up that a run has
        for rollouts, spread in product(ROLLOUTS, SPREADS):
            predicted = _predict(rollouts, spread)
            iterations = _model_times(rollouts, spread)
            free = sum(_iterate(None, waits) for waits in iterations)
            for backend in bench.backends:
                real = 100 * (1 - free / sum(_iterate(backend, waits) for waits in iterations))
                what = f"{backend.name} cold, R = {rollouts}, spread {spread:g}"
                what += f": predicted {predicted[backend.name]:.1f}%, real {real:.1f}%, off by"
                show(what, abs(real - predicted[backend.name]), " points", at_most=3)


def _predict(rollouts: int, spread: float) -> dict[str, float]:
    profile = {
        "turns": TURNS,
        "model-seconds": MODEL_SECONDS,
        "train-seconds": TRAIN_SECONDS,
        "spread": spread,
        "rollouts": rollouts,
    }
    selection = ("--scenario", "burst", "--cache", "cold", "--concurrency", rollouts)
    answer = envtax("tax", *BACKENDS, *selection, *(f"--{k}={v}" for k, v in profile.items()), "--json")
    return {row["backend"]: 100 * row["tax"] for row in json.loads(answer)["backends"]}


def _model_times(rollouts: int, spread: float) -> list[list[float]]:
    """Each iteration's model time for each rollout.

    They are evenly spaced quantiles of the lognormal, shuffled. Ten free draws would by themselves
    miss its mean by more than the tolerance.
    """
    count, sigma = rollouts * ITERATIONS, math.sqrt(math.log1p(spread**2))
    normals = [NormalDist().inv_cdf((index + 0.5) / count) for index in range(count)]
    times = [TURNS * MODEL_SECONDS * math.exp(sigma * z - sigma**2 / 2) for z in normals]
    Random(0).shuffle(times)
    return [times[start : start + rollouts] for start in range(0, count, rollouts)]


def _iterate(backend: ProbedBackend | None, model_times: list[float]) -> float:
    """Wall seconds of one iteration, by a clock and threads that owe nothing to the probe."""
    if backend:
        backend.driver.drop_cache()
    started = time.perf_counter()
    with ThreadPoolExecutor(len(model_times)) as threads:
        list(threads.map(partial(_rollout, backend.driver if backend else None), model_times))
    time.sleep(TRAIN_SECONDS)
    return time.perf_counter() - started


def _rollout(driver: AnyDriver | None, model_seconds: float) -> None:
    name = driver.site.prefix + secrets.token_hex(4) if driver else ""

    def act() -> None:
        proof = Proof.plain()
        assert not driver or not proof.fault(driver.exec(name, proof.command))

    if driver:
        driver.create(name)
    act()
    for _ in range(TURNS):
        time.sleep(model_seconds / TURNS)
        act()
    if driver:
        driver.destroy(name)
