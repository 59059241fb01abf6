"""Our `docker` driver and probe against the same calls made with the bare SDK."""

import secrets
import time
from typing import Any

from docker import APIClient

from benchmarks.figures import show_ratio
from benchmarks.workplace import home, ready, spec
from measurements.samples import Case, Sample
from measurements.statistics.comparison import compare
from measurements.summary import summarize
from workers.host.engines.private import private_docker
from workers.probes.proof import LEAVE_MARKER, Proof
from workers.probes.scenarios.base import Scenario
from workers.probes.scenarios.warm import Warm
from workers.probes.suites import Suite

ROUNDS = 120
WARM = Case("warm")
SUITE = Suite.model_validate({"version": 1, "execs": 3, "scenarios": {"warm": {}}})


def main() -> None:
    ours: list[Sample] = []
    bare: list[Sample] = []
    scenario = Scenario(WARM, Warm(), SUITE)
    with private_docker(home() / "docker") as engine, ready(spec("docker", host=engine)) as bench:
        [backend] = bench.backends
        client = APIClient(engine)
        reference = backend.driver.site.reference(bench.images[0])
        scenario.warm_up(backend)
        for round in range(ROUNDS):
            for use_ours in (True, False) if round % 2 else (False, True):
                if use_ours:
                    ours += scenario.turn(backend)[0].samples(round, round, "")
                else:
                    bare += _bare_trial(client, reference, round)
    for metric in ("startup", "exec"):
        a, b = (summarize(WARM, samples).metrics[metric] for samples in (ours, bare))
        show_ratio(f"{metric}, ours over the bare SDK's {b.median:.1f} ms", compare(a, b, True), at_most=1.03)


def _bare_trial(client: Any, reference: str, round: int) -> list[Sample]:
    name = f"bare-{secrets.token_hex(4)}"
    limits = {"cpu_period": 100_000, "cpu_quota": 100_000, "mem_limit": "512m", "memswap_limit": "512m"}
    host_config = client.create_host_config(network_mode="none", **limits)

    def run(command: str) -> None:
        execution = client.exec_create(name, ["sh", "-c", command])
        client.exec_start(execution)
        assert client.exec_inspect(execution)["ExitCode"] == 0

    def since(metric: str, started: float) -> Sample:
        return Sample(round, metric, duration_ms=(time.perf_counter() - started) * 1000, round=round)

    started = time.perf_counter()
    client.create_container(reference, entrypoint=["sh"], stdin_open=True, name=name, host_config=host_config)
    client.start(name)
    run(Proof.plain().command)
    samples = [since("startup", started)]
    run(LEAVE_MARKER)
    for _ in range(SUITE.execs):
        started = time.perf_counter()
        run(Proof.plain().command)
        samples.append(since("exec", started))
    client.kill(name)
    client.remove_container(name, force=True)
    return samples
