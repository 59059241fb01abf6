"""Programs that distributions lack, installed from conda-forge into the user's cache."""

import asyncio
import hashlib
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from workers.host.errors import Unavailable, one_line
from workers.host.requirements import require_kubernetes_extra


def conda_tools(
    name: str, specs: Sequence[str], finish: Callable[[Path], object] = lambda folder: None
) -> Path:
    """The folder that holds their `bin`. The first call downloads them, and then calls `finish`."""
    key = hashlib.sha256(" ".join(specs).encode()).hexdigest()[:8]
    folder = user_cache_path("envtax") / "tools" / f"{name}-{key}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not (done := folder / "installed").exists():
            require_kubernetes_extra("rattler")
            shutil.rmtree(folder, ignore_errors=True)
            try:
                asyncio.run(_install(specs, folder))
            except Exception as error:  # each of the library's errors is a class of its own
                cause = one_line(error)
                raise Unavailable(f"{name} could not be installed from conda-forge: {cause}") from None
            finish(folder)
            done.touch()
    return folder


async def _install(specs: Sequence[str], folder: Path) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, folder, show_progress=False)
