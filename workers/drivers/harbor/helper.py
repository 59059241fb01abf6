"""Runs under the user's Python, which has Harbor and not envtax. It imports nothing of ours.

Its settings, then requests and replies, are lines of JSON.
When its input ends, however envtax ended, it stops every sandbox.
"""

import asyncio
import hashlib
import inspect
import json
import logging
import os
import shutil
import sys
from contextlib import suppress
from importlib.metadata import version
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

LONGEST_REQUEST = 16 * 1024 * 1024
MOST_WARNINGS = 1000


class Environments:
    """A sandbox has a folder from just before its start until it has been stopped."""

    def __init__(self, folder: str, environment: str, kwargs: dict[str, Any], output_limit: int) -> None:
        from harbor.environments.factory import EnvironmentFactory
        from harbor.models.trial.config import EnvironmentConfig

        self._factory = EnvironmentFactory
        self._folder, self._output_limit = Path(folder), output_limit
        kind = {"import_path" if ":" in environment else "type": environment}
        try:
            self._config = EnvironmentConfig(**kind, kwargs=kwargs)
        except ValueError as error:  # on one line, since envtax shows the last
            sys.exit(
                f"it does not accept the environment {environment}: {' '.join(str(error).split())[:150]}"
            )
        self.live: dict[str, Any] = {}

    async def check(self) -> str:
        """Harbor's own check of the environment's programs and credentials."""
        from harbor.environments.base import BaseEnvironment

        # It knows only an environment's own options, and not those that every environment takes.
        common = inspect.signature(BaseEnvironment).parameters
        own = {name: value for name, value in self._config.kwargs.items() if name not in common}
        self._factory.run_preflight(self._config.type, self._config.import_path, own)
        return version("harbor")

    async def takes_part_of_a_cpu(self) -> bool:
        able = self._factory.resource_capabilities(self._config.type, self._config.import_path)
        return bool(able and able.fractional_cpus)

    async def start(self, name: str, size: dict[str, Any]) -> None:
        await self._make(name, size).start(force_build=False)

    async def exec(self, name: str, command: str) -> tuple[int, str]:
        result = await self._find(name).exec(command)
        return result.return_code, f"{result.stdout or ''}{result.stderr or ''}"[-self._output_limit :]

    async def upload(self, name: str, source: str, target: str) -> None:
        await self._find(name).upload_file(source, target)

    async def download(self, name: str, source: str, target: str) -> None:
        await self._find(name).download_file(source, target)

    async def stop(self, name: str, size: dict[str, Any] | None = None) -> None:
        """`size` is for a sandbox that another helper started, which Harbor finds by its name."""
        if not (environment := self.live.get(name) or (size and self._make(name, size))):
            return
        # Harbor logs a failed stop, and returns as if all were well.
        warnings = BufferingHandler(MOST_WARNINGS)
        warnings.setLevel(logging.WARNING)
        environment.logger.addHandler(warnings)
        await environment.stop(delete=True)
        for record in warnings.buffer:
            if record.levelno > logging.WARNING or "fail" in record.getMessage().lower():
                raise RuntimeError(record.getMessage())
        self.live.pop(name, None)
        shutil.rmtree(self._folder / name, ignore_errors=True)

    def _find(self, name: str) -> Any:
        if name not in self.live:
            raise RuntimeError("the sandbox was never started, or has been stopped")
        return self.live[name]

    def _make(self, name: str, size: dict[str, Any]) -> Any:
        from harbor.models.task.config import EnvironmentConfig
        from harbor.models.trial.paths import TrialPaths

        paths, definition = TrialPaths(self._folder / name), self._folder / name / "environment"
        # Runloop reuses whatever it has built under an environment's name, and ACK its warm sandboxes.
        digest = hashlib.sha256(json.dumps(size, sort_keys=True).encode()).hexdigest()[:12]
        try:
            paths.mkdir()
            definition.mkdir(exist_ok=True)
            # GKE and ACK require one, even beside `docker_image`.
            (definition / "Dockerfile").write_text(f"FROM {size['docker_image']}\n")
            self.live[name] = self._factory.create_environment_from_config(
                config=self._config,
                environment_dir=definition,
                environment_name=f"envtax-{digest}",
                session_id=name,
                trial_paths=paths,
                task_env_config=EnvironmentConfig(**size),
                logger=logging.getLogger(name),
            )
        except BaseException:
            shutil.rmtree(self._folder / name, ignore_errors=True)
            raise
        return self.live[name]


async def serve() -> None:
    # Off the standard streams, which Harbor and the programs that it starts may use.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    reader = asyncio.StreamReader(LONGEST_REQUEST)
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), requests)
    environments = Environments(**json.loads(await reader.readline()))
    calls: dict[asyncio.Task[None], str] = {}

    async def answer(number: int, action: str, arguments: dict[str, Any]) -> None:
        reply: dict[str, Any] = {"number": number}
        try:
            if action == "stop":
                await interrupt(arguments["name"])
            reply["value"] = await getattr(environments, action)(**arguments)
        except asyncio.CancelledError:
            reply["error"] = "the sandbox was stopped meanwhile"
        except (Exception, SystemExit) as error:
            reply["error"] = str(error) or type(error).__name__
        with suppress(BrokenPipeError):
            replies.write(json.dumps(reply).encode() + b"\n")

    async def interrupt(name: str) -> None:
        waiting = [call for call, its_name in calls.items() if its_name == name]
        for call in waiting:
            call.cancel()
        await asyncio.gather(*waiting, return_exceptions=True)

    async for line in reader:
        request = json.loads(line)
        call = asyncio.create_task(answer(**request))
        calls[call] = "" if request["action"] == "stop" else request["arguments"].get("name", "")
        call.add_done_callback(calls.pop)
    await asyncio.gather(*(answer(0, "stop", {"name": name}) for name in list(environments.live)))


if __name__ == "__main__":
    asyncio.run(serve())
