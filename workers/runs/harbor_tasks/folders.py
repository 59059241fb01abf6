"""Finds the tasks in the folders that a user names, and reads each."""

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from measurements.errors import InputError
from workers.host.errors import Unsupported
from workers.images.library import Library
from workers.images.steps import Announce
from workers.probes.scenarios.harbor_task import REWARD_FILES, HarborTask
from workers.probes.suites.copied_files import BEFORE_VERIFIER, CopiedFile, read_files
from workers.probes.timing.operation import reason_in
from workers.runs.harbor_tasks.config import CONFIG_FILE, TaskConfig, read_config
from workers.runs.harbor_tasks.images import image_for

MOST_TASKS = 2000
# A run's row holds the files of all of its tasks.
MOST_TOTAL_BYTES = 64 * 1024 * 1024
# With the rest of its image's name, it must fit in 100 characters.
LONGEST_NAME = 80
SOLUTION, TESTS, DOCKERFILE = "solution/solve.sh", "tests/test.sh", "environment/Dockerfile"


def read_tasks(named: Sequence[str], library: Library, announce: Announce) -> list[HarborTask]:
    return read_folders(find_tasks(named), library, announce)


def read_folders(folders: dict[str, Path], library: Library, announce: Announce) -> list[HarborTask]:
    """Every task is read before any image is built, so that a slip in the last one costs no time."""
    configs = {name: read_config(folder) for name, folder in folders.items()}
    tasks, room = [], MOST_TOTAL_BYTES
    for name, folder in folders.items():
        try:
            tasks.append(_read(name, folder, configs[name]))
        except Unsupported as refusal:
            tasks.append(_refused(name, refusal))
        if (room := room - sum(len(file.content) for file in tasks[-1].files)) < 0:
            limit = f"the limit of {MOST_TOTAL_BYTES >> 20} MiB"
            raise InputError(
                f"the tasks' solutions and tests together exceed {limit}; measure fewer at a time"
            )

    def with_image(task: HarborTask) -> HarborTask:
        try:
            image = image_for(task.name, folders[task.name], configs[task.name], library, announce)
        except Unsupported as refusal:
            return _refused(task.name, refusal)
        return task.model_copy(update={"image": image})

    return [task if task.unsupported else with_image(task) for task in tasks]


def task_name(folder_name: str) -> str:
    """As an image's name must be spelled."""
    return re.sub("[^a-z0-9]+", "-", folder_name.lower())[:LONGEST_NAME].strip("-") or "task"


def find_tasks(named: Sequence[str]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for text in named:
        if not (text and (given := Path(text)).is_dir()):
            raise InputError(f"--task {text}: there is no such folder")
        configs = list(given.glob(CONFIG_FILE)) or sorted(given.glob(f"*/{CONFIG_FILE}"))
        if not configs:
            raise InputError(f"--task {text}: there is no {CONFIG_FILE} in it or in its immediate subfolders")
        for folder in (config.parent for config in configs):
            name = task_name(folder.resolve().name)
            if not found.setdefault(name, folder).samefile(folder):
                raise InputError(
                    f"the tasks {found[name]} and {folder} would both be called {name}; rename one"
                )
        if len(found) > MOST_TASKS:
            raise InputError(f"there are more than the limit of {MOST_TASKS:,} tasks")
    return found


def _refused(name: str, refusal: Unsupported) -> HarborTask:
    return HarborTask(name=name, unsupported=reason_in(refusal))


def _read(name: str, folder: Path, config: TaskConfig) -> HarborTask:
    place, needs = config.environment, list(config.needs())
    if any(folder.glob("environment/docker-compose.y*ml")):
        needs.append("Docker Compose")
    if needs:
        raise Unsupported(f"it needs {', and '.join(needs)}")
    if not (folder / TESTS).is_file():
        raise Unsupported(f"it has no {TESTS}")
    if not (place.docker_image or (folder / DOCKERFILE).is_file()):
        raise Unsupported(f"it has neither a `docker_image` nor an {DOCKERFILE}")
    solving = {"DEBIAN_FRONTEND": "noninteractive"} | config.solution.env
    return HarborTask(
        name=name,
        cpus=place.cpus,
        memory_mb=place.size_mb,
        network=place.network,
        deadline_seconds=max(config.agent.timeout_sec, config.verifier.timeout_sec),
        solution=_command(folder, SOLUTION, solving) if (folder / SOLUTION).is_file() else "",
        verifier=f"rm -f {' '.join(REWARD_FILES)}; {_command(folder, TESTS, config.verifier.env)}",
        files=_files(folder),
    )


def _files(folder: Path) -> list[CopiedFile]:
    has_solution = (folder / SOLUTION).is_file()
    first = 1 if has_solution else BEFORE_VERIFIER
    entries: list[dict[str, object]] = [{"source": "tests", "target": "/tests", "before": BEFORE_VERIFIER}]
    if has_solution:
        entries.append({"source": "solution", "target": "/solution", "before": first})
    # With nothing to build from them, Harbor copies these into the working folder.
    if any(folder.glob("environment/*")) and not (folder / DOCKERFILE).exists():
        entries.append({"source": "environment", "target": ".", "before": first})
    # A task may be a stranger's, and a link could carry any of this host's files to a remote backend.
    for path in (each for entry in entries for each in folder.glob(f"{entry['source']}/**/*")):
        if not Path(os.path.realpath(path)).is_relative_to(folder.resolve()):
            raise Unsupported(f"its {path.relative_to(folder)} is a link that leads out of the task")
    try:
        return read_files(entries, folder)
    except ValueError as error:
        raise Unsupported(f"its files cannot be copied: {str(error).replace(f'{folder}/', '')}") from None


def _command(folder: Path, script: str, variables: dict[str, str]) -> str:
    """Harbor starts it from Bash, which itself runs a script that names no interpreter."""
    assignments = "".join(f"{name}={shlex.quote(value)} " for name, value in variables.items())
    with suppress(OSError), (folder / script).open("rb") as file:
        assignments += "" if file.read(2) == b"#!" else "bash "
    return f"chmod +x /{script}; {assignments}/{script}"
