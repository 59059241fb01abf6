"""What all of a run's xdist workers share. None of it outlives the run."""

import os

from filelock import FileLock


def run_folder(tmp_path_factory):
    ours = tmp_path_factory.getbasetemp()
    return ours.parent if "PYTEST_XDIST_WORKER" in os.environ else ours


def made_once(tmp_path_factory, name, make):
    """The file or folder that `make` writes, at the path that it is given, for the first worker to ask."""
    path = run_folder(tmp_path_factory) / name
    with FileLock(f"{path}.lock"):
        if not path.exists():
            make(unfinished := tmp_path_factory.mktemp("unfinished") / name)
            unfinished.rename(path)
    return path
