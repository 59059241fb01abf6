"""Where each of a job's rollouts ran: in a Harbor task, or on an image that the log names."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from measurements.jobs.rollout import Rollout, key_of
from workers.host.errors import Unsupported
from workers.images.library import Library
from workers.images.steps import Announce
from workers.probes.scenarios.harbor_task import HarborTask
from workers.probes.suites.copied_files import BEFORE_VERIFIER
from workers.runs.harbor_tasks.config import CONFIG_FILE, TaskConfig
from workers.runs.harbor_tasks.folders import find_tasks, read_folders, task_name
from workers.runs.harbor_tasks.images import image_for


class Venue(NamedTuple):
    folder: Path | None = None
    image: str = ""
    workdir: str = ""

    def __str__(self) -> str:
        return str(self.folder or self.image)


class Venues:
    def __init__(self, task_folders: Sequence[str]) -> None:
        """With `task_folders`, only those are used. Otherwise a task is looked for where the job had it."""
        self._named = find_tasks(task_folders) if task_folders else None
        self._exists: dict[str, bool] = {}

    def of(self, rollout: Rollout) -> Venue | None:
        if self._named is not None:
            names = (
                task_name(PurePosixPath(each).name) for each in (rollout.task_folder, rollout.task) if each
            )
            return next((Venue(self._named[name]) for name in names if name in self._named), None)
        if (folder := rollout.task_folder) and folder not in self._exists:
            self._exists[folder] = os.access(Path(folder, CONFIG_FILE), os.R_OK)
        if self._exists.get(folder):
            return Venue(Path(folder))
        return Venue(None, rollout.image, rollout.workdir) if rollout.image else None


def task_at(venue: Venue, secret: object, library: Library, announce: Announce) -> HarborTask:
    """It is named by a digest, because a run is public and the job's tasks may not be."""
    name = f"replay-{key_of(secret, venue)[:8]}"
    if venue.folder:
        [task] = read_folders({name: venue.folder}, library, announce)
        files = [
            file.model_copy(update={"before": BEFORE_VERIFIER if file.target.startswith("/tests/") else 1})
            for file in task.files
            if not file.target.startswith("/solution/")
        ]
        return task.model_copy(update={"solution": "", "files": files})
    environment = {"docker_image": venue.image, "workdir": venue.workdir or None}
    try:
        config = TaskConfig.model_validate({"environment": environment})
        return HarborTask(name=name, image=image_for(name, Path(), config, library, announce))
    except Unsupported as refusal:
        return HarborTask(name=name, unsupported=str(refusal))
