"""Runs under Harbor's Python. For each line of input, it times one trial through Harbor's own classes."""

import asyncio
import json
import secrets
import sys
import time
from collections.abc import Awaitable
from pathlib import Path

from harbor.environments.factory import EnvironmentFactory
from harbor.models.environment_type import EnvironmentType
from harbor.models.task.config import EnvironmentConfig
from harbor.models.trial.paths import TrialPaths


async def trial(folder: Path, image: str, commands: list[str]) -> list[tuple[str, float]]:
    """The first command ends the start, and the second is the probe's untimed check."""
    timings = []

    async def timed(metric: str, call: Awaitable[object], started: float = 0) -> None:
        started = started or time.perf_counter()
        await call
        timings.append((metric, (time.perf_counter() - started) * 1000))

    name, paths = folder.name, TrialPaths(folder)
    paths.mkdir()
    (definition := folder / "environment").mkdir()
    size = EnvironmentConfig(docker_image=image, cpus=1, memory_mb=512)
    started = time.perf_counter()
    environment = EnvironmentFactory.create_environment(
        EnvironmentType.DOCKER, definition, "bare", name, paths, size
    )
    await environment.start(force_build=False)
    await timed("startup", environment.exec(commands[0]), started)
    assert (await environment.exec(commands[1])).return_code == 0
    for command in commands[2:]:
        await timed("exec", environment.exec(command))
    await timed("teardown", environment.stop(delete=True))
    return timings


if __name__ == "__main__":
    for line in sys.stdin:
        folder = Path(sys.argv[1], f"bare-{secrets.token_hex(4)}")
        print(json.dumps(asyncio.run(trial(folder, sys.argv[2], json.loads(line)))), flush=True)
