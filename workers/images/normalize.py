"""Rewrites a stranger's layers so that every backend reads them alike, or refuses them.

The layers are applied to a tree in memory, and each is written again as the difference that it made.
The result needs nothing from the layers below it to unpack: every entry has its parent folders, no path
runs through a symbolic link, hard links stay inside their layer, and an opaque folder is spelled out as
whiteouts. Device nodes and extended attributes are left out.

Paths are resolved in that tree alone, as Docker resolves them in a chroot: "/" is the image's root, and so
is the root's "..". No path of a layer is ever looked up on this machine.
Where a lower layer has a link and an upper one has files under it but does not list the folder, the link is
followed, as Docker's vfs does. Its overlay2 would hide the link, but it too is given the rewritten layers.
"""

import posixpath
import shutil
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from measurements.errors import InputError
from measurements.units import size
from workers.images.blobs import digest_of
from workers.images.layer_tar import OPAQUE, WHITEOUT, Contents, LayerWriter, new_entry, write_layer
from workers.images.steps import Announce
from workers.images.users import MOST_TABLE_BYTES, PROOF_FOLDER, may_write, resolve_user

MOST_LINKS = 40
"""In one path, as in Linux."""

DEEPEST = 200
"""Folders within folders. Real images stay far below it, and it keeps recursion in bounds."""

LONGEST_NAME = 255
"""Bytes in one part of a path, as in Linux."""

LARGEST_ID = 2**32 - 2
"""Of a user or a group, as in Linux."""


@dataclass(eq=False, slots=True)
class _Node:
    entry: tarfile.TarInfo
    """Names that are hard links to one file share it."""
    archive: tarfile.TarFile | None
    layer: int
    """The last layer that wrote it. A layer changes only its own nodes, so earlier trees stay intact."""
    children: dict[str, "_Node"]


def normalize(contents: Contents, scratch: Path, announce: Announce) -> Contents:
    tree = _Tree()
    written: dict[str, Path] = {}
    with ExitStack() as stack:
        for number, tar in enumerate(contents.tars, 1):
            announce(f"Rewriting layer {number} of {len(contents.tars)} ({size(tar.stat().st_size)})")
            archive = stack.enter_context(tarfile.open(tar, "r:"))
            if sum(entry.size for entry in archive) > shutil.disk_usage(scratch).free:
                raise InputError(f"layer {number} is larger than the free space in {scratch.parent}")
            below = tree.root
            tree.apply(archive)
            if number == len(contents.tars):
                tree.make_workdir(contents.workdir)
                contents = _with_user(contents, tree) if contents.user_named else contents
            path = scratch / f"normal-{number}.tar"
            with write_layer(path) as layer:
                _write_difference(layer, below, tree.root, "", {})
            if layer.names:
                # Backends keep a layer in a folder named by its digest, and overlayfs refuses a folder twice.
                while (digest := digest_of(path)) in written:
                    with path.open("ab") as file:
                        file.write(bytes(tarfile.RECORDSIZE))
                written[digest] = path
    if not written:
        raise InputError("the image contains no files")
    return replace(contents, tars=list(written.values()))


def _with_user(contents: Contents, tree: "_Tree") -> Contents:
    try:
        user, home = resolve_user(contents.user_named, tree.read("etc/passwd"), tree.read("etc/group"))
        if (user.uid, user.gid) == (0, 0):
            return contents
        env = [] if any(each.startswith("HOME=") for each in contents.env) else [f"HOME={home}"]
        if not may_write(user, tree.folder(contents.workdir, 0o755)):
            tree.folder("tmp", 0o1777)
            env.append(f"{PROOF_FOLDER}=/tmp")
    except InputError as error:
        raise InputError(f"USER {error}; choose another with --user") from None
    return replace(contents, env=(*contents.env, *env), user=user)


class _Tree:
    def __init__(self) -> None:
        self._layer = 0
        self.root = self._new_folder()
        self._linked_from_below: set[tarfile.TarInfo] = set()

    def apply(self, archive: tarfile.TarFile) -> None:
        self._layer += 1
        self.root = self._own(self.root)
        for entry in archive:
            try:
                self._apply_entry(archive, entry)
            except InputError as error:
                raise InputError(f"layer {self._layer} is refused: {entry.name[:200]!r} {error}") from None
        if self._linked_from_below:
            self._lift_linked_files()

    def make_workdir(self, workdir: str) -> None:
        try:
            self.folder(workdir, 0o755)
        except InputError as error:
            raise InputError(f"WORKDIR {workdir!r} {error}") from None

    def folder(self, name: str, mode: int) -> tarfile.TarInfo:
        """If it is missing, it is made with `mode`."""
        path = self._resolve(_split(name))
        node = self._find(path)
        if not (node and node.entry.isdir()):
            node = self._open_folder(path)
            node.entry.mode = mode
        return node.entry

    def read(self, name: str) -> str:
        """A table's text, or a blank if there is no such file."""
        node = self._find(self._resolve(_split(name)))
        file = node.archive.extractfile(node.entry) if node and node.archive and node.entry.isreg() else None
        return file.read(MOST_TABLE_BYTES).decode(errors="replace") if file else ""

    def _apply_entry(self, archive: tarfile.TarFile, entry: tarfile.TarInfo) -> None:
        if entry.isdir() and not _split(entry.name):
            return  # the root's owner and mode are the backend's to choose
        *parents, name = _split(entry.name) or [""]
        if name.removeprefix(WHITEOUT) in ("", ".", ".."):
            raise InputError("does not name a file inside the image's root")
        if any(part.startswith(WHITEOUT) for part in parents):
            return  # the bookkeeping of AUFS, in old images
        if not (0 <= entry.uid <= LARGEST_ID and 0 <= entry.gid <= LARGEST_ID):
            raise InputError("has an owner that Linux cannot store")
        if name == OPAQUE and self._is_lower_link(parents):
            return  # none of Docker's storage drivers empties the folder that the link leads to
        folder = self._open_folder(self._resolve(parents))
        if name.startswith(WHITEOUT):
            self._hide(folder, list(folder.children) if name == OPAQUE else [name.removeprefix(WHITEOUT)])
        elif entry.ischr() or entry.isblk():
            folder.children.pop(name, None)
        elif entry.islnk():
            folder.children[name] = self._hard_link(entry.linkname)
        elif entry.issym() and not entry.linkname:
            raise InputError("is a symbolic link to nothing")
        elif entry.isreg() or entry.isdir() or entry.issym() or entry.isfifo():
            before = folder.children.get(name)
            kept = dict(before.children) if before and entry.isdir() else {}
            folder.children[name] = _Node(entry, archive, self._layer, kept)
        else:
            raise InputError("is an unknown type of file")

    def _hide(self, folder: _Node, names: list[str]) -> None:
        """A whiteout acts on the layers below, wherever it stands among its own layer's entries."""
        for name in names:
            node = folder.children.get(name)
            if node and node.layer == self._layer:
                self._hide(node, list(node.children))
            elif node:
                del folder.children[name]

    def _is_lower_link(self, parts: list[str]) -> bool:
        node = self._look_up(parts)
        return bool(node and node.entry.issym() and node.layer != self._layer)

    def _hard_link(self, target: str) -> _Node:
        try:
            node = self._look_up(_split(target))
        except InputError as error:
            raise InputError(f"is a hard link to {target[:200]!r}, which {error}") from None
        if node is None or node.entry.isdir():
            raise InputError(f"is a hard link to {target[:200]!r}, which is not a file in the image")
        if node.layer != self._layer:
            self._linked_from_below.add(node.entry)
        return replace(node, layer=self._layer)

    def _lift_linked_files(self) -> None:
        """Bring every name of such a file into this layer, so that they are still one file."""
        for path, node in list(_walk(self.root, [])):
            if node.entry in self._linked_from_below:
                self._open_folder(path[:-1]).children[path[-1]] = self._own(node)
        self._linked_from_below.clear()

    def _resolve(self, parts: list[str]) -> list[str]:
        """The same folder by a path with no symbolic link in it."""
        path: list[str] = []
        waiting, links = parts[::-1], 0
        while waiting:
            part = waiting.pop()
            if part == "..":
                del path[-1:]
            elif (node := self._find([*path, part])) and node.entry.issym():
                links += 1
                if links > MOST_LINKS:
                    raise InputError("leads through a loop of symbolic links")
                if node.entry.linkname.startswith("/"):
                    path = []
                waiting += [step for step in node.entry.linkname.split("/")[::-1] if step not in ("", ".")]
            else:
                path.append(part)
                _check_size(path)
        return path

    def _look_up(self, parts: list[str]) -> _Node | None:
        """Follows every link on the way, but not one at the end."""
        return self._find(self._resolve(parts[:-1]) + parts[-1:])

    def _find(self, path: list[str]) -> _Node | None:
        node = self.root
        for part in path:
            if part not in node.children:
                return None
            node = node.children[part]
        return node

    def _open_folder(self, path: list[str]) -> _Node:
        """The folder as this layer's own, made if it is missing."""
        folder = self.root
        for part in path:
            child = folder.children.get(part) or self._new_folder()
            if not child.entry.isdir() or part.startswith(WHITEOUT):
                raise InputError(f"needs {part!r} to be a folder, and it is not")
            folder.children[part] = self._own(child)
            folder = folder.children[part]
        return folder

    def _own(self, node: _Node) -> _Node:
        if node.layer == self._layer:
            return node
        return replace(node, layer=self._layer, children=dict(node.children))

    def _new_folder(self) -> _Node:
        return _Node(new_entry("", tarfile.DIRTYPE, 0o755), None, self._layer, {})


def _split(name: str) -> list[str]:
    """Docker drops each ".." of a name with the part before it, even where that part is a link."""
    parts = [part for part in posixpath.normpath(f"/{name}").split("/") if part]
    _check_size(parts[-1:])
    return parts


def _check_size(path: list[str]) -> None:
    if len(path) > DEEPEST:
        raise InputError(f"is more than {DEEPEST} folders deep")
    if path and ("\0" in path[-1] or len(path[-1].encode(errors="surrogateescape")) > LONGEST_NAME):
        raise InputError("has a name that Linux cannot store")


def _walk(folder: _Node, path: list[str]) -> Iterator[tuple[list[str], _Node]]:
    for name, node in folder.children.items():
        yield [*path, name], node
        yield from _walk(node, [*path, name])


def _write_difference(
    layer: LayerWriter,
    below: _Node | None,
    folder: _Node,
    prefix: str,
    first_names: dict[tarfile.TarInfo, str],
) -> None:
    before = below.children if below else {}
    for name in sorted(before.keys() - folder.children.keys()):
        layer.add(new_entry(f"{prefix}{WHITEOUT}{name}"))
    for name, node in sorted(folder.children.items()):
        if node is not before.get(name):
            _write_node(layer, node, prefix + name, first_names)
            if node.entry.isdir():
                _write_difference(layer, before.get(name), node, f"{prefix}{name}/", first_names)


def _write_node(layer: LayerWriter, node: _Node, name: str, first_names: dict[tarfile.TarInfo, str]) -> None:
    source = node.entry
    entry = new_entry(name, source.type, source.mode & 0o7777, source.linkname if source.issym() else "")
    entry.uid, entry.gid, entry.mtime = source.uid, source.gid, max(int(source.mtime), 0)
    if not source.isreg():
        layer.add(entry)
    elif first_names.setdefault(source, name) != name:
        entry.type, entry.linkname = tarfile.LNKTYPE, first_names[source]
        layer.add(entry)
    else:
        assert node.archive
        entry.type, entry.size = tarfile.REGTYPE, source.size
        layer.add(entry, node.archive.extractfile(source))
