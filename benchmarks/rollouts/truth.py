"""The observed tax against arithmetic, and the formula against a second run."""

from typing import Any

from benchmarks.delaying_driver import DelayingDriver, Delays
from benchmarks.figures import show
from benchmarks.workplace import home, measure, ready, site, spec
from measurements.statistics.summary import Summary
from measurements.tax.estimate import environment_tax
from measurements.tax.profile import Profile
from workers.drivers.contract import Image
from workers.host.engines.private import private_docker
from workers.probes.backend.probed import ProbedBackend
from workers.probes.timing.halt import Halt

DELAYS = Delays(create_seconds=0.3, exec_seconds=0.05, destroy_seconds=0.1)
TURNS, MODEL_SECONDS = 5, 0.2
# Whole cycles of the standard episode's seven steps, with waits that leave the CPUs mostly idle.
FIRST = {"turns": 7, "model_seconds": 1.0, "window_seconds": 60}
SECOND = {"turns": 14, "model_seconds": 0.6, "window_seconds": 90}


def main() -> None:
    # Startup ends with a first command.
    environment = DELAYS.create_seconds + (TURNS + 1) * DELAYS.exec_seconds + DELAYS.destroy_seconds
    arithmetic = environment / (environment + TURNS * MODEL_SECONDS)
    backend = ProbedBackend("known", DelayingDriver(DELAYS, site("known")), Halt())
    backend.prepare(Image("none"))
    for mode, synchronous in (("asynchronous", False), ("synchronous", True)):
        settings = {"turns": TURNS, "model_seconds": MODEL_SECONDS, "spread": 0, "synchronous": synchronous}
        _compare(f"known delays, {mode}", arithmetic, _rollouts(backend, 32, settings), within=1)

    with (
        private_docker(home() / "docker") as host,
        ready(spec("docker", host=host), spec("dsec-style"), concurrency=4) as bench,
    ):
        for backend in bench.backends:
            profile = Profile().changed(turns=SECOND["turns"], model_seconds=SECOND["model_seconds"])
            predicted = environment_tax(_rollouts(backend, 4, FIRST), None, profile)
            assert predicted
            _compare(f"{backend.name}, a second run", predicted.tax, _rollouts(backend, 4, SECOND), within=3)


def _rollouts(backend: ProbedBackend, concurrency: int, settings: dict[str, Any]) -> Summary:
    [summary] = measure(
        [backend], {"rollouts": {"concurrency": [concurrency], "rounds": 1, **settings}}
    ).values()
    assert not summary.failed, summary.failures
    if backend.name != "known":
        [cpu] = backend.facts.host_cpu.values()
        backend.learn(host_cpu={})
        show(
            f"{backend.name}, {settings['turns']} turns: CPU in use",
            100 * (cpu.busy_share or 0),
            "%",
            at_most=50,
        )
    return summary


def _compare(what: str, expected: float, summary: Summary, within: float) -> None:
    assert summary.rollouts and summary.rollouts.observed
    observed = summary.rollouts.observed.tax
    show(
        f"{what}: expected {expected:.1%}, observed {observed:.1%}; apart",
        100 * abs(expected - observed),
        " points",
        at_most=within,
    )
