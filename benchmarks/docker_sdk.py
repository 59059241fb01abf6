"""Our `docker` driver and probe against the same calls made with the bare SDK."""

import secrets
from functools import partial
from typing import Any

from docker import APIClient

from benchmarks.over_bare import Timings, alternate, time_trial
from benchmarks.workplace import home, ready, spec
from workers.host.engines.private import private_docker

ROUNDS = 120


def main() -> None:
    with private_docker(home() / "docker") as engine, ready(spec("docker", host=engine)) as bench:
        [backend] = bench.backends
        bare_trial = partial(_bare_trial, APIClient(engine), backend.driver.site.reference(bench.images[0]))
        alternate(backend, bare_trial, ROUNDS, ("startup", "exec"), at_most=1.03)


def _bare_trial(client: Any, reference: str) -> Timings:
    name = f"bare-{secrets.token_hex(4)}"
    limits = {"cpu_period": 100_000, "cpu_quota": 100_000, "mem_limit": "512m", "memswap_limit": "512m"}
    host_config = client.create_host_config(network_mode="none", **limits)

    def create() -> None:
        client.create_container(
            reference, entrypoint=["sh"], stdin_open=True, name=name, host_config=host_config
        )
        client.start(name)

    def run(command: str) -> None:
        execution = client.exec_create(name, ["sh", "-c", command])
        client.exec_start(execution)
        assert client.exec_inspect(execution)["ExitCode"] == 0

    timings = time_trial(create, run)
    client.kill(name)
    client.remove_container(name, force=True)
    return timings
