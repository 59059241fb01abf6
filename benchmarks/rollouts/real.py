"""Real sandboxes under lasting load, through the commands that a user would type."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.figures import show
from benchmarks.workplace import envtax, home, latest_summary
from tests.support.installation import Installation
from tests.support.residue import residue_of
from workers.host.engines.private import private_docker

# The first starts are spread over one life of 160 s, which leaves ten minutes at the full load.
THOUSAND = """
version = 1
[scenarios.rollouts]
concurrency = [1000]
rounds = 1
window_seconds = 760
turns = 20
model_seconds = 8
spread = 0
lifecycle_only = true
"""
# With no limit on time, a backend that only gets slower would pass until the host's memory ran out.
LIMITS = ("--max-startup", 2, "--max-tax", 75)
BACKENDS = ("docker", "gvisor", "dsec-style", "agentenv-style")


def thousand() -> None:
    (home() / "thousand.toml").write_text(THOUSAND)
    print(envtax("measure", "dsec-style", "--suite", home() / "thousand.toml"))
    show("processes, mounts, loop devices and cgroups left", len(residue_of(Installation(home()))), at_most=0)
    rows = latest_summary("dsec-style")
    show("mean in flight", float(rows["startup"]["mean_in_flight"]), at_least=990)
    show("failed", sum(int(rows[metric]["failed"]) for metric in ("startup", "step", "teardown")), at_most=0)
    show("p95 step", float(rows["step"]["p95_ms"]), " ms")


def capacities() -> None:
    with _engine():
        for backend in BACKENDS:
            print(envtax("capacity", backend, *LIMITS, check=False), flush=True)


def soak() -> None:
    with _engine():
        print(envtax("measure", "docker", "--suite", "soak"))
    for metric, row in latest_summary("docker").items():
        figures = (
            f"{name} {row[name]:.6}" for name in ("median_ms", "p95_ms", "drift", "drift_low", "drift_high")
        )
        print(f"  {metric}: {', '.join(figures)}")


@contextmanager
def _engine() -> Iterator[None]:
    with private_docker(home() / "docker") as host:
        os.environ["DOCKER_HOST"] = host
        yield
