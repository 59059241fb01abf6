"""Asks dpkg which of this machine's files belong to which packages."""

import re
import stat
import subprocess
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

MERGED_FOLDERS = ("bin", "sbin", "lib", "lib64")
"""Packages list files under these, which on a merged system are links into /usr."""

_READING_MATTER = tuple(f"usr/share/{folder}/" for folder in ("doc", "info", "lintian", "locale", "man"))
"""Slim systems lack these. Leaving them out everywhere keeps the image the same size on all."""

_FIELDS = "${db:Status-Status}\t${Architecture}\t${Package}\t${binary:Package}\t${Pre-Depends},${Depends}\n"


def _output(*command: str) -> str:
    return subprocess.run(
        command, capture_output=True, check=True, text=True, errors="surrogateescape"
    ).stdout


class InstalledPackages:
    """Those of the machine's own architecture."""

    def __init__(self) -> None:
        architectures = ("all", _output("dpkg", "--print-architecture").strip())
        self._full_names: dict[str, str] = {}
        self._depends: dict[str, str] = {}
        for line in _output("dpkg-query", "--show", "--showformat", _FIELDS).splitlines():
            status, architecture, name, full_name, depends = line.split("\t")
            if status == "installed" and architecture in architectures:
                self._full_names[name], self._depends[name] = full_name, depends

    def __contains__(self, name: str) -> bool:
        return name in self._depends

    def with_dependencies(self, names: Iterable[str]) -> set[str]:
        found: set[str] = set()
        waiting = list(names)
        while waiting:
            name = waiting.pop()
            if name not in found:
                found.add(name)
                for need in self._depends[name].split(","):
                    choices = (re.split(r"[ :(]", choice.strip())[0] for choice in need.split("|"))
                    waiting += [choice for choice in choices if choice in self][:1]
        return found

    def files(self, names: Iterable[str]) -> dict[str, Path]:
        """The packages' files under /usr that anyone may read, by their name in an image.

        Nothing comes from /etc or /var, where a package's files hold this machine's settings.
        """
        listing = _output("dpkg-query", "--listfiles", *(self._full_names[name] for name in names))
        real_folder = cache(Path.resolve)
        files = {}
        for listed in (Path(line) for line in listing.splitlines() if line.startswith("/")):
            for path in _with_bytecode(real_folder(listed.parent) / listed.name):
                name = str(path).removeprefix("/")
                if name.partition("/")[0] in MERGED_FOLDERS and "/" in name:
                    name = f"usr/{name}"
                if name.startswith("usr/") and not name.startswith(_READING_MATTER) and _is_public_file(path):
                    files[name] = path
        return dict(sorted(files.items()))


def _with_bytecode(path: Path) -> Iterator[Path]:
    """Debian compiles a module as it is installed, so no package lists the result."""
    yield path
    if path.suffix == ".py":
        yield from path.parent.glob(f"__pycache__/{path.stem}.cpython-3[0-9][0-9].pyc")


def _is_public_file(path: Path) -> bool:
    try:
        mode = path.lstat().st_mode
    except OSError:  # a package lists what it shipped, not what is still there
        return False
    return stat.S_ISLNK(mode) or (stat.S_ISREG(mode) and bool(mode & stat.S_IROTH))
