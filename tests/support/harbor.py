"""Real Harbor, on a Docker Engine whose networks are its own."""

import json
import shlex
import shutil
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.archives import file, symlink, tar
from tests.support.tools import harbor_tools
from workers.host.engines.client import connect
from workers.host.engines.own_network import Ports, quiet_ports
from workers.host.engines.private import private_docker

EXAMPLE_TASK = Path(__file__).parents[2] / "examples/harbor-task"
BASE_IMAGE = "task-base"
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

    @property
    def settings(self):
        """The variables under which a program reaches this engine and no other."""
        return {
            "DOCKER_HOST": self.docker_host,
            "DOCKER_CONFIG": str(self.folder / "config"),
            "HOME": str(self.folder),
            "HARBOR_TELEMETRY": "0",
        }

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
        offer_compose(tools, folder / "config")
        words = [
            "env",
            *(f"{name}={value}" for name, value in harbor.settings.items()),
            str(tools / "bin/python"),
        ]
        Path(harbor.python).write_text(
            f'#!/bin/sh\nPATH={shlex.quote(str(tools / "bin"))}:$PATH exec {shlex.join(words)} "$@"\n'
        )
        Path(harbor.python).chmod(0o755)
        Path(harbor.no_grace).write_text(json.dumps({"services": {"main": {"stop_grace_period": "0s"}}}))
        yield harbor


def offer_compose(tools, docker_config):
    (plugins := docker_config / "cli-plugins").mkdir(parents=True, exist_ok=True)
    (plugins / "docker-compose").unlink(missing_ok=True)
    (plugins / "docker-compose").symlink_to(tools / "bin/docker-compose")


def import_base_image(harbor):
    """BusyBox, as BASE_IMAGE."""
    busybox = shutil.which("busybox")
    programs = set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}
    files = [
        file("bin/busybox", Path(busybox).read_bytes(), mode=0o755),
        *(symlink(f"bin/{program}", "busybox") for program in sorted(programs)),
        file("bin/bash", BASH, mode=0o755),
        file("etc/passwd", b"root:x:0:0::/:/bin/sh\n"),
    ]
    with closing(connect(harbor.docker_host)) as engine:
        engine.import_image_from_data(tar(*files), repository=BASE_IMAGE)


def with_bash(layer):
    layer.add_bytes("bin/bash", BASH, mode=0o755)


def copy_task(folder, name, base_image, without=(), config=""):
    """The example, on an image that the engine has. `config` is more of its [environment]."""
    task = Path(shutil.copytree(EXAMPLE_TASK, folder / name, ignore=shutil.ignore_patterns(*without)))
    for part, old, new in (
        ("environment/Dockerfile", "debian:bookworm-slim", base_image),
        ("task.toml", "[environment]\n", f"[environment]\n{config}\n"),
    ):
        if (task / part).exists():
            (task / part).write_text((task / part).read_text().replace(old, new))
    return task


def example_tasks(harbor, folder):
    import_base_image(harbor)
    copy_task(folder, "solved", BASE_IMAGE)
    copy_task(folder, "unsolved", BASE_IMAGE, without=["solution"])
    return folder
