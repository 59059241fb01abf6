"""The programs that tests need from conda-forge. `scripts/test` runs this module to install them."""

import subprocess
import sys

from workers.host.conda_tools import conda_tools
from workers.host.engines.cluster import kubernetes_tools

HARBOR = "harbor==0.26.*"
# Inspect 0.3.260 and later require Docker Engine 24, and Debian 12 has 20.10.
EVALUATORS = ("inspect-ai==0.3.230", "agent-client-protocol==0.10.*", "mini-swe-agent==2.4.*")


def apptainer_program():
    return str(conda_tools("apptainer", ["apptainer 1.4.*"]) / "bin/apptainer")


def _pip_install(*packages):
    return lambda folder: subprocess.run(
        [folder / "bin/python", "-m", "pip", "install", "--quiet", *packages], check=True
    )


def harbor_tools():
    """A Python with Harbor, and the two programs that Harbor drives Docker with."""
    specs = ["python 3.12.*", "pip", "docker-cli", "docker-compose"]
    return conda_tools("harbor-0-26", specs, _pip_install(HARBOR))


def evaluator_tools():
    """A Python with Inspect and mini-swe-agent, whose logs envtax audits."""
    # Inspect reads Compose's version, and conda-forge's later builds give theirs as "dev".
    return conda_tools(
        "evaluators-1", ["python 3.12.*", "pip", "docker-compose 2.40.*"], _pip_install(*EVALUATORS)
    )


if __name__ == "__main__":
    for install in (kubernetes_tools, apptainer_program, harbor_tools, evaluator_tools):
        print(install(), file=sys.stderr)
