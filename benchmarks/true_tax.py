"""Does `envtax tax` predict the share of wall time that real iterations lose, and the overhead?"""

import json
import math
import os
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice, product
from random import Random
from statistics import NormalDist, fmean

from benchmarks.figures import show
from benchmarks.workplace import envtax, home, ready, run_parts, spec
from measurements.samples import CACHES
from measurements.step import STEP_PROFILE
from measurements.tax.profile import Profile
from workers.drivers.contract import AnyDriver
from workers.host.engines.private import private_docker
from workers.probes.backend.probed import ProbedBackend
from workers.probes.scenarios.agent import STEPS, VERIFIER
from workers.probes.timing.proof import Proof

BACKENDS = ("eager", "dsec-style")
ROLLOUTS = (1, 8)
SPREADS = (0.0, 0.5)
PROFILE = Profile(turns=5, model_seconds=0.3, spread=0, cold_share=1)
ITERATIONS = 10
MOST_POINTS_OFF = 3
# The episode's commands only sleep, so that their own work is known without asking any backend.
STEP_SECONDS = (0.02, 0.1)
VERIFIER_SECONDS = 0.3
# Neither is the count of steps that is measured, and each uses every step equally often.
EPISODE_TURNS = (4, 12)
SUITE = f"""version = 1
[scenarios.burst]
rounds = {ITERATIONS}
warm = []
cold = {list(ROLLOUTS)}
[scenarios.episode]
rounds = {ITERATIONS}
steps = {json.dumps([f"sleep {seconds}" for seconds in STEP_SECONDS])}
verifier = "sleep {VERIFIER_SECONDS}"
reward = "any"
"""
STEP_BACKENDS = ("docker", "eager", "dsec-style")
# With no spread, real steps differ only as the host does.
REAL_STEPS = 4


@dataclass(frozen=True)
class Loop:
    """A training loop. Each turn's command works for so many seconds, or with None only answers."""

    profile: Profile
    steps: tuple[float | None, ...] = (None,)
    verifier: float | None = None


def main() -> None:
    run_parts("ENVTAX_TRUE_TAX_PARTS", {"loops": _check_loops, "step": _check_step})


def _check_step() -> None:
    """The shipped suites, with their short waits, against steps that really wait for the model."""
    with private_docker(home() / "docker") as host:
        os.environ["DOCKER_HOST"] = host
        for suite in ("cold-step", "warm-step"):
            envtax("measure", *STEP_BACKENDS, "--suite", suite)
        with ready(*map(spec, STEP_BACKENDS), concurrency=STEP_PROFILE.rollouts) as bench:
            for backend in bench.backends:
                _episode(backend.driver, _new_name(backend.driver), model_seconds=0)  # a run's warm-up
            for cold_share, cache in enumerate(CACHES):
                predicted = _predict(STEP_BACKENDS, STEP_PROFILE.changed(cold_share=cold_share))
                for backend in bench.backends:
                    real = fmean(_step(backend, bool(cold_share)) for _ in range(REAL_STEPS))
                    free = STEP_PROFILE.turns * STEP_PROFILE.model_seconds
                    _show(f"{backend.name}, a {cache} step", predicted[backend.name]["tax"], 1 - free / real)


def _step(backend: ProbedBackend, is_cold: bool) -> float:
    """Wall seconds of one step of the standard episode."""
    driver = backend.driver
    names = [_new_name(driver) for _ in range(STEP_PROFILE.rollouts)]
    copies = names if is_cold else []
    for name in copies:
        driver.make_cold(name)
    backend.untimed(backend.flush_disk)
    started = time.perf_counter()
    with ThreadPoolExecutor(len(names)) as threads:
        list(threads.map(partial(_episode, driver, model_seconds=STEP_PROFILE.model_seconds), names))
    seconds = time.perf_counter() - started
    for name in copies:
        driver.remove_cold_copy(name)
    return seconds


def _episode(driver: AnyDriver, name: str, model_seconds: float) -> None:
    driver.create(name)
    driver.exec(name, "true")
    for command in STEPS:
        time.sleep(model_seconds)
        driver.exec(name, command)
    assert driver.exec(name, VERIFIER).exit_code == 0
    driver.destroy(name)


def _new_name(driver: AnyDriver) -> str:
    return driver.site.prefix + secrets.token_hex(4)


def _check_loops() -> None:
    suite = home() / "true-tax.toml"
    suite.write_text(SUITE)
    envtax("measure", *BACKENDS, "--suite", suite)
    with ready(*map(spec, BACKENDS), concurrency=max(ROLLOUTS)) as bench:
        for backend in bench.backends:
            _iterate(backend, Loop(PROFILE), [0])  # the same warm-up that a run has
        for rollouts, spread in product(ROLLOUTS, SPREADS):
            _check_lifecycle(bench.backends, Loop(PROFILE.changed(rollouts=rollouts, spread=spread)))
        for turns in EPISODE_TURNS:
            _check_episode(bench.backends, Loop(PROFILE.changed(turns=turns), STEP_SECONDS, VERIFIER_SECONDS))


def _check_lifecycle(backends: list[ProbedBackend], loop: Loop) -> None:
    profile = loop.profile
    predicted = _predict(BACKENDS, profile, "--scenario", "burst", "--concurrency", profile.rollouts)
    free = _train(None, loop)
    for backend in backends:
        what = f"{backend.name} cold, R = {profile.rollouts}, spread {profile.spread:g}"
        _show(what, predicted[backend.name]["tax"], 1 - free / _train(backend, loop))


def _check_episode(backends: list[ProbedBackend], loop: Loop) -> None:
    predicted = _predict(BACKENDS, loop.profile, "--scenario", "episode")
    without = {"tax": _train(None, Loop(loop.profile)), "overhead": _train(None, loop)}
    for backend in backends:
        real = _train(backend, loop)
        for figure, seconds in without.items():
            what = f"{backend.name} cold episode, {loop.profile.turns} turns, {figure}"
            _show(what, predicted[backend.name][figure], 1 - seconds / real)


def _show(what: str, predicted: float, real: float) -> None:
    what += f": predicted {predicted:.1%}, real {real:.1%}, off by"
    show(what, 100 * abs(real - predicted), " points", at_most=MOST_POINTS_OFF)


def _predict(names: tuple[str, ...], profile: Profile, *selection: object) -> dict[str, dict[str, float]]:
    options = [f"--{name.replace('_', '-')}={value}" for name, value in profile]
    answer = envtax("tax", *names, *selection, *options, "--json")
    return {row["backend"]: row for row in json.loads(answer)["backends"]}


def _train(backend: ProbedBackend | None, loop: Loop) -> float:
    """Wall seconds of all iterations. With no backend, only the model and the commands' work take time."""
    return sum(_iterate(backend, loop, waits) for waits in _model_times(loop.profile))


def _model_times(profile: Profile) -> list[list[float]]:
    """Each iteration's model time for each rollout.

    They are evenly spaced quantiles of the lognormal, shuffled. Ten free draws would by themselves
    miss its mean by more than the tolerance.
    """
    rollouts, mean = profile.rollouts, profile.turns * profile.model_seconds
    count, sigma = rollouts * ITERATIONS, math.sqrt(math.log1p(profile.spread**2))
    normals = [NormalDist().inv_cdf((index + 0.5) / count) for index in range(count)]
    times = [mean * math.exp(sigma * z - sigma**2 / 2) for z in normals]
    Random(0).shuffle(times)
    return [times[start : start + rollouts] for start in range(0, count, rollouts)]


def _iterate(backend: ProbedBackend | None, loop: Loop, model_times: list[float]) -> float:
    """Wall seconds of one iteration, by a clock and threads that owe nothing to the probe."""
    if backend:
        backend.driver.drop_cache()
        backend.untimed(backend.flush_disk)
    started = time.perf_counter()
    with ThreadPoolExecutor(len(model_times)) as threads:
        list(threads.map(partial(_rollout, backend.driver if backend else None, loop), model_times))
    time.sleep(loop.profile.train_seconds)
    return time.perf_counter() - started


def _rollout(driver: AnyDriver | None, loop: Loop, model_seconds: float) -> None:
    name = _new_name(driver) if driver else ""

    def act(work_seconds: float | None = None) -> None:
        if driver:
            proof = Proof.after(f"sleep {work_seconds}") if work_seconds else Proof.plain()
            fault = proof.fault(driver.exec(name, proof.command))
            assert not fault, fault
        elif work_seconds:
            time.sleep(work_seconds)

    if driver:
        driver.create(name)
    act()
    for work_seconds in islice(cycle(loop.steps), loop.profile.turns):
        time.sleep(model_seconds / loop.profile.turns)
        act(work_seconds)
    if loop.verifier:
        act(loop.verifier)
    if driver:
        driver.destroy(name)
