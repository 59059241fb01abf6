"""The standard image, made of this machine's Debian packages: a base, a workspace and a toolkit."""

import os
import shutil
import subprocess
from pathlib import Path

from workers.host.errors import Unavailable
from workers.host.packages import distribution_family, install_remedy
from workers.images.debian import MERGED_FOLDERS, InstalledPackages
from workers.images.layer_tar import DEFAULT_PATH, FIXED_TIME, Contents, write_layer

STANDARD = "standard"
WORKDIR = "/workspace"
ADD_AN_IMAGE = "envtax image add NAME SOURCE, then choose NAME as the run's image"

BASE_PACKAGES = (
    *("base-files", "bash", "coreutils", "dash", "findutils", "grep", "gzip", "mawk", "sed", "tar"),
    *("binutils", "git", "libc6-dev", "procps", "python3", "python3-pip", "util-linux"),
)
TOOLKIT_PACKAGES = ("cpp", "diffutils", "file", "jq", "make", "patch")

_REPOSITORY = Path(__file__).with_name("repository")
"""Its files end in .txt, so that no tool takes them, or their bug, for ours."""

_FOLDERS = {
    "dev": 0o755,
    "proc": 0o555,
    "sys": 0o555,
    "run": 0o755,
    "root": 0o700,
    "tmp": 0o1777,
    "var/tmp": 0o1777,
}
_LINKS = {
    **{folder: f"usr/{folder}" for folder in MERGED_FOLDERS},
    "usr/bin/sh": "dash",
    "usr/bin/awk": "mawk",
    "etc/os-release": "../usr/lib/os-release",
}
_SETTINGS = {
    "etc/passwd": "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n",
    "etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "etc/hosts": "127.0.0.1 localhost\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}


def build_standard(scratch: Path) -> Contents:
    """Raises `Unavailable` where this machine lacks its packages."""
    if not shutil.which("dpkg-query"):
        raise Unavailable(
            "the standard image is made of Debian packages, and this machine has no dpkg",
            ADD_AN_IMAGE,
        )
    installed = InstalledPackages()
    if missing := [name for name in BASE_PACKAGES + TOOLKIT_PACKAGES if name not in installed]:
        remedy = install_remedy(*missing) if distribution_family() else ADD_AN_IMAGE
        raise Unavailable(f"the standard image needs the packages {' '.join(missing)}", remedy)
    base = installed.with_dependencies(BASE_PACKAGES)
    toolkit = installed.with_dependencies(TOOLKIT_PACKAGES) - base
    tars = [scratch / f"{name}.tar" for name in ("base", "workspace", "toolkit")]
    _write_base(tars[0], installed.files(base))
    _write_workspace(tars[1], scratch / "workspace")
    with write_layer(tars[2]) as layer:
        for name, path in installed.files(toolkit).items():
            layer.add_host_file(name, path)
    return Contents(tars, (DEFAULT_PATH, "HOME=/root", "LANG=C.UTF-8"), WORKDIR)


def _write_base(tar: Path, files: dict[str, Path]) -> None:
    with write_layer(tar) as layer:
        for name, mode in _FOLDERS.items():
            layer.add_folder(name, mode)
        for name in MERGED_FOLDERS:
            layer.add_folder(f"usr/{name}")
        for name, target in _LINKS.items():
            layer.add_symlink(name, target)
        for name, text in _SETTINGS.items():
            layer.add_bytes(name, text.encode())
        for name, path in files.items():
            if name not in _LINKS:
                layer.add_host_file(name, path)


def _write_workspace(tar: Path, folder: Path) -> None:
    for source in _REPOSITORY.rglob("*.txt"):
        target = folder / source.relative_to(_REPOSITORY).with_suffix("")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    (folder / ".gitignore").write_text("__pycache__/\n")
    _git(folder, "init", "--template=", "--initial-branch=main")
    _git(folder, "add", ".")
    _git(folder, "commit", "--message=Find free time in calendars")
    # An index read from the commit holds none of this machine's inode numbers and times.
    (folder / ".git/index").unlink()
    _git(folder, "read-tree", "HEAD")
    with write_layer(tar) as layer:
        for path in sorted(folder.rglob("*")):
            name = str(Path(WORKDIR).relative_to("/") / path.relative_to(folder))
            if path.is_dir():
                layer.add_folder(name)
            else:
                layer.add_bytes(name, path.read_bytes())


def _git(folder: Path, *arguments: str) -> None:
    """Without the user's settings, name or clock."""
    environment = {"PATH": os.defpath, "GIT_CONFIG_NOSYSTEM": "1"}
    for role in ("GIT_AUTHOR", "GIT_COMMITTER"):
        environment |= {f"{role}_NAME": "envtax", f"{role}_EMAIL": "", f"{role}_DATE": f"{FIXED_TIME} +0000"}
    subprocess.run(["git", *arguments], cwd=folder, env=environment, check=True, capture_output=True)
