import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
ENGINE = {"docker.io", "runsc", "iptables"}  # the worker's container runs none


def words(file, pattern):
    text = (ROOT / file).read_text().replace("\\\n", " ")
    return set(" ".join(re.findall(pattern, text)).split())


def test_the_dockerfile_installs_the_packages_that_set_up_does():
    set_up = words("scripts/set-up", r"RUN_PACKAGES\+?=\(([^)]*)\)")
    dockerfile = words("Dockerfile", r"--no-install-recommends ([^&;]*)")
    assert set_up > ENGINE
    assert dockerfile - {"ca-certificates"} == set_up - ENGINE
