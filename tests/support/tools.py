"""The programs that tests need from conda-forge. `scripts/test` runs this module to install them."""

import subprocess
import sys

from workers.host.conda_tools import conda_tools
from workers.host.engines.cluster import kubernetes_tools

HARBOR = "harbor==0.26.*"


def apptainer_program():
    return str(conda_tools("apptainer", ["apptainer 1.4.*"]) / "bin/apptainer")


def harbor_tools():
    """A Python with Harbor, and the two programs that Harbor drives Docker with."""

    def install_harbor(folder):
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", HARBOR], check=True)

    return conda_tools(
        "harbor-0-26", ["python 3.12.*", "pip", "docker-cli", "docker-compose"], install_harbor
    )


if __name__ == "__main__":
    for install in (kubernetes_tools, apptainer_program, harbor_tools):
        print(install(), file=sys.stderr)
