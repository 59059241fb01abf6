"""One `standard` run of the six real systems that can be started on one machine."""

import os
import re
import time
from pathlib import Path

from benchmarks.figures import show
from benchmarks.workplace import envtax, home
from tests.support.harbor import private_harbor
from tests.support.kubernetes import options_for
from tests.support.tools import apptainer_program
from workers.drivers.kubernetes.options import ROLE
from workers.host.engines.cluster import private_kubernetes
from workers.host.engines.private import private_docker
from workers.probes.suites.suite import SHIPPED

# Each of Harbor's teardowns waits out a grace period of 10 s, so the other scenarios get one round.
WARM_ROUNDS = 6


def _standard_in_fewer_rounds() -> Path:
    text = re.sub(r"rounds = \d+", "rounds = 1", (SHIPPED / "standard.toml").read_text())
    (suite := home() / "standard.toml").write_text(
        text.replace("warm]\nrounds = 1", f"warm]\nrounds = {WARM_ROUNDS}")
    )
    return suite


def main() -> None:
    with (
        private_docker(home() / "docker") as engine,
        private_kubernetes(home() / "kubernetes", ROLE) as cluster,
        private_harbor(home() / "harbor") as harbor,
    ):
        os.environ["DOCKER_HOST"] = engine
        added = {
            "apptainer": ("apptainer", {"program": apptainer_program()}),
            "kubernetes": ("kubernetes", options_for(cluster)),
            "harbor-docker": ("harbor", harbor.options(hurried=False)),
        }
        for name, (driver, options) in added.items():
            settings = (f"--set={option}={value}" for option, value in options.items())
            envtax("backend", "add", name, "--driver", driver, *settings)
        started = time.monotonic()
        backends = ("docker", "gvisor", "bubblewrap", *added)
        print(envtax("measure", *backends, "--suite", _standard_in_fewer_rounds(), check=False))
        show("the whole run", (time.monotonic() - started) / 60, " minutes")
