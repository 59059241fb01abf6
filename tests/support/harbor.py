"""Real Harbor, on a Docker Engine whose networks are its own."""

import json
import shlex
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.tools import harbor_tools
from workers.host.engines.own_network import Ports, quiet_ports
from workers.host.engines.private import private_docker

EXAMPLE_TASK = Path(__file__).parents[2] / "examples/harbor-task"
# Harbor runs every command in Bash, which BusyBox lacks.
BASH = b'#!/bin/sh\nexec /bin/sh "$@"\n'


@dataclass
class Harbor:
    folder: Path
    docker_host: str
    store_address: str

    @property
    def python(self):
        """It reaches this engine and no other."""
        return str(self.folder / "python")

    @property
    def no_grace(self):
        """A Compose file that spares each stop its 10 s."""
        return str(self.folder / "no-grace.json")

    def options(self, hurried=True, **changes):
        kwargs = {"extra_docker_compose": [self.no_grace]} if hurried else {}
        return {
            "python": self.python,
            "store_address": self.store_address,
            "kwargs": json.dumps(kwargs),
        } | changes


@contextmanager
def private_harbor(folder):
    tools, [port] = harbor_tools(), quiet_ports(1)
    with private_docker(folder / "engine", Ports(outward=[port])) as host:
        harbor = Harbor(folder, host, f"127.0.0.1:{port}")
        (plugins := folder / "config/cli-plugins").mkdir(parents=True, exist_ok=True)
        (plugins / "docker-compose").unlink(missing_ok=True)
        (plugins / "docker-compose").symlink_to(tools / "bin/docker-compose")
        settings = {
            "DOCKER_HOST": host,
            "DOCKER_CONFIG": plugins.parent,
            "HOME": folder,
            "HARBOR_TELEMETRY": 0,
        }
        words = ["env", *(f"{name}={value}" for name, value in settings.items()), str(tools / "bin/python")]
        Path(harbor.python).write_text(
            f'#!/bin/sh\nPATH={shlex.quote(str(tools / "bin"))}:$PATH exec {shlex.join(words)} "$@"\n'
        )
        Path(harbor.python).chmod(0o755)
        Path(harbor.no_grace).write_text(json.dumps({"services": {"main": {"stop_grace_period": "0s"}}}))
        yield harbor


def with_bash(layer):
    layer.add_bytes("bin/bash", BASH, mode=0o755)


def copy_task(folder, name, base_image, without=(), config=""):
    """The example, on an image that the engine has. `config` is more of its [environment]."""
    task = Path(shutil.copytree(EXAMPLE_TASK, folder / name, ignore=shutil.ignore_patterns(*without)))
    for file, old, new in (
        ("environment/Dockerfile", "debian:bookworm-slim", base_image),
        ("task.toml", "[environment]\n", f"[environment]\n{config}\n"),
    ):
        if (task / file).exists():
            (task / file).write_text((task / file).read_text().replace(old, new))
    return task
