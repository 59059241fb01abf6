"""A small synchronous trainer on real Docker sandboxes. Only its model and training are scripted."""

import csv
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from workers.host.engines.client import connect

COLUMNS = (
    "rollout",
    "phase",
    "start",
    "end",
    "iteration",
    "group",
    "task",
    "backend",
    "command",
    "exit_code",
    "reward",
)
MOST_AT_ONCE = 64


class Episode(NamedTuple):
    task: str
    turns: Sequence[tuple[float, str]]
    """The model's seconds, and the command that it then asks for."""
    verifier: str = ""


Group = Sequence[Episode]


@dataclass(frozen=True)
class Settings:
    train_seconds: float
    slots: int = MOST_AT_ONCE
    starts: int = MOST_AT_ONCE
    pool: int = 0
    timeout: float = 60
    backend: str = "docker"


class Trainer:
    """Its clock runs only during its own steps, so that trainers can take turns on a drifting host."""

    def __init__(self, host: str, image: str, settings: Settings) -> None:
        self.settings, self.step_seconds = settings, list[float]()
        self._engine: Any = connect(host, MOST_AT_ONCE)
        self._image, self._rows, self._zero = image, list[dict[str, object]](), 0.0
        self._starter = ThreadPoolExecutor(settings.starts)

    def step(self, groups: Sequence[Group], spare: Sequence[Group] = ()) -> None:
        """It ends once as many groups are ready as `groups` has. The training before it fills the pool."""
        began = time.monotonic()
        self._zero = began - sum(self.step_seconds)
        pool = [self._starter.submit(self._start) for _ in range(self.settings.pool)]
        time.sleep(self.settings.train_seconds)
        is_over, missing = threading.Event(), Counter(dict(enumerate(map(len, [*groups, *spare]))))
        episodes = [(number, each) for number, group in enumerate([*groups, *spare]) for each in group]
        with ThreadPoolExecutor(self.settings.slots) as slots:
            running = {}
            for place, (group, episode) in enumerate(episodes):
                labels = {"rollout": f"{len(self.step_seconds)}-{place}", "group": group}
                ready = pool[place] if place < len(pool) else None
                running[slots.submit(self._roll_out, episode, labels, ready, is_over)] = group
            for done in as_completed(running):
                done.result()
                missing[running[done]] -= 1
                if list(missing.values()).count(0) == len(groups):
                    break
            seconds = time.monotonic() - began
            is_over.set()
        self.step_seconds.append(seconds)

    def write_log(self, path: Path) -> Path:
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
            writer.writeheader()
            writer.writerows(self._rows)
        return path

    def _roll_out(
        self, episode: Episode, labels: dict[str, Any], ready: Future[str] | None, is_over: threading.Event
    ) -> None:
        if is_over.is_set():
            return
        name = labels["rollout"]
        labels |= {
            "iteration": len(self.step_seconds),
            "task": episode.task,
            "backend": self.settings.backend,
        }
        with self._span("startup", **labels):
            sandbox = (ready or self._starter.submit(self._start)).result()
        for seconds, command in episode.turns:
            with self._span("model", rollout=name, iteration=labels["iteration"]):
                if is_over.wait(seconds):
                    break
            with self._span("exec", rollout=name, iteration=labels["iteration"], command=command) as row:
                row["exit_code"] = self._run(sandbox, command)
        if episode.verifier:
            with self._span("verify", rollout=name, iteration=labels["iteration"]) as row:
                row["reward"] = int(not self._run(sandbox, episode.verifier))
        with self._span("teardown", rollout=name, iteration=labels["iteration"]):
            self._engine.remove_container(sandbox, force=True)

    @contextmanager
    def _span(self, phase: str, **row: object) -> Iterator[dict[str, object]]:
        start = time.monotonic() - self._zero
        yield row
        self._rows.append(
            row | {"phase": phase, "start": f"{start:.4f}", "end": f"{time.monotonic() - self._zero:.4f}"}
        )

    def _start(self) -> str:
        runtime = "runsc" if self.settings.backend == "gvisor" else "runc"
        limits = {"cpu_period": 100_000, "cpu_quota": 100_000, "mem_limit": "512m", "memswap_limit": "512m"}
        config = self._engine.create_host_config(network_mode="none", runtime=runtime, **limits)
        created = self._engine.create_container(
            self._image, entrypoint=["sh"], stdin_open=True, host_config=config
        )
        self._engine.start(created)
        return str(created["Id"])

    def _run(self, sandbox: str, command: str) -> int:
        execution = self._engine.exec_create(
            sandbox, ["timeout", f"{self.settings.timeout}", "sh", "-c", command]
        )
        self._engine.exec_start(execution)
        return int(self._engine.exec_inspect(execution)["ExitCode"])
