"""Where a layer's entries land, compared with real Docker Engines that are given the same layers."""

import io
import shutil
import tarfile
from contextlib import closing

import pytest

from tests.support.archives import add_layers, file, folder, hard_link, saved_files, symlink, tar, tar_of
from workers.host.engines.client import connect
from workers.images.unpack import unpack_flat


def marker(name):
    return file(name, b"")


# Every path is below /t, apart from what an engine adds to a container.
BASE = (folder("t"), folder("t/run"), file("t/run/old"), folder("t/var"))
LINK = symlink("t/var/run", "/t/run")
OLD, NEW = {"run/old": "x"}, {"run/new": "x"}
LINKED = {"var/run": "-> /t/run"}

# Each has its layers, and the files and links that result.
ON_ANY_DRIVER = {
    "absolute names": (
        [[folder("/"), folder("/t/nix/", 0o555), file("/t/nix/a"), file("//t/b", b"y")]],
        {"nix/a": "x", "b": "y"},
    ),
    "names that climb": (
        [[folder(".."), file("../t/a"), file("/../../t/b"), file("t/absent/../../../t/c")]],
        {"a": "x", "b": "x", "c": "x"},
    ),
    "a name is shortened before its links are followed": (
        [[*BASE, LINK, file("t/var/run/../a")]],
        OLD | LINKED | {"var/a": "x"},
    ),
    "an absolute link": ([[*BASE, LINK, file("t/var/run/new")]], OLD | NEW | LINKED),
    "links that climb": (
        [[*BASE, symlink("t/a", "../../.."), symlink("t/b", "/../t/a/t/run"), file("t/b/new")]],
        OLD | NEW | {"a": "-> ../../..", "b": "-> /../t/a/t/run"},
    ),
    "a link's .. starts from where the link before it led": (
        [[*BASE, LINK, symlink("t/a", "var/run/.."), file("t/a/new")]],
        OLD | LINKED | {"a": "-> var/run/..", "new": "x"},
    ),
    "hard links": (
        [
            [
                *(*BASE, LINK),
                hard_link("/t/a", "/t/run/old"),
                hard_link("t/b", "../t/absent/../run/old"),
                hard_link("t/c", "t/var/run/old"),
            ]
        ],
        LINKED | dict.fromkeys(["a", "b", "c", "run/old"], "x, 4 names"),
    ),
    "absolute whiteouts": (
        [[*BASE, file("t/a"), file("t/b")], [marker("/t/.wh.a"), marker("/t/run/.wh..wh..opq")]],
        {"b": "x"},
    ),
    "a whiteout through a link": ([BASE, [folder("t/run"), LINK, marker("t/var/run/.wh.old")]], LINKED),
    "a listed folder replaces a lower link": (
        [[*BASE, LINK], [folder("t/var/run"), file("t/var/run/new")]],
        OLD | {"var/run/new": "x"},
    ),
    "a file replaces a lower link": (
        [[*BASE, symlink("t/a", "/t/run/old")], [file("t/a", b"y")]],
        OLD | {"a": "y"},
    ),
    "a loop that nothing is written through": ([[symlink("t/a", "/t/a")]], {"a": "-> /t/a"}),
}
# overlay2 unpacks each layer alone, so it refuses these or hides the link behind a new folder.
ON_VFS = {
    "a lower link": ([[*BASE, LINK], [file("/t/var/run/new")]], OLD | NEW | LINKED),
    "a link to a lower folder": ([BASE, [LINK, file("t/var/run/new")]], OLD | NEW | LINKED),
    "a whiteout through a lower link": ([[*BASE, LINK], [marker("t/var/run/.wh.old")]], LINKED),
    "an opaque marker in a lower link": (
        [[*BASE, LINK], [marker("t/var/run/.wh..wh..opq"), file("t/var/run/new")]],
        OLD | NEW | LINKED,
    ),
    "a hard link to a lower file": (
        [[*BASE, LINK], [hard_link("/t/a", "/t/var/run/old")]],
        LINKED | dict.fromkeys(["a", "run/old"], "x, 2 names"),
    ),
}
CASES = ON_ANY_DRIVER | ON_VFS


def tars_of(case):
    return [tar(*entries) for entries in CASES[case][0]]


def files_in(root):
    def describe(path):
        if path.is_symlink():
            return f"-> {path.readlink()}"
        names = path.stat().st_nlink
        return path.read_text() + (f", {names} names" if names > 1 else "")

    paths = [path for path in (root / "t").rglob("*") if path.is_symlink() or not path.is_dir()]
    return {str(path.relative_to(root / "t")): describe(path) for path in paths}


@pytest.mark.parametrize("case", CASES)
def test_paths_are_resolved_inside_the_root(case, empty_library, tmp_path):
    image = add_layers(empty_library, *tars_of(case))

    unpack_flat([empty_library.blob_path(layer.digest) for layer in image.layers], tmp_path / "root")

    assert files_in(tmp_path / "root") == CASES[case][1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine_fixture", "cases"),
    [("docker_host", ON_ANY_DRIVER), ("vfs_docker_host", ON_VFS)],
    ids=["default", "vfs"],
)
def test_docker_resolves_them_alike(engine_fixture, cases, request, tmp_path):
    with closing(connect(request.getfixturevalue(engine_fixture))) as engine:
        for case in cases:
            unpack_flat([io.BytesIO(exported_by(engine, tars_of(case)))], tmp_path / "root")
            assert files_in(tmp_path / "root") == CASES[case][1], case
            shutil.rmtree(tmp_path / "root")


def exported_by(engine, layers):
    """A container's /t, as a tar."""
    list(engine.load_image(tar_of(saved_files(*layers, tags=["paths:1"]))))
    container = engine.create_container("paths:1", "never-run", network_disabled=True)
    try:
        return b"".join(engine.get_archive(container, "/t")[0])
    finally:
        engine.remove_container(container)
        engine.remove_image("paths:1")


def test_a_path_of_this_machine_means_the_images_own(empty_library, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "kept").write_text("ours")
    lower = tar(symlink("to", str(outside)), symlink("up", "../" * 30), file(f"{outside}/kept", b"theirs"))
    upper = tar(
        file("to/a"),
        file(f"up/{outside}/b"),
        file(f"{'../' * 30}{outside}/c"),
        hard_link("linked", f"{outside}/kept"),
        marker("to/.wh.kept"),
    )

    image = add_layers(empty_library, lower, upper)
    blobs = [empty_library.blob_path(layer.digest) for layer in image.layers]
    unpack_flat(blobs, tmp_path / "root")

    assert {path.name: path.read_text() for path in outside.iterdir()} == {"kept": "ours"}
    assert {path.name for path in (tmp_path / f"root{outside}").iterdir()} == {"a", "b", "c"}
    assert (tmp_path / "root/linked").read_text() == "theirs"
    for blob in blobs:
        with tarfile.open(blob) as layer:
            folders = {"", *(member.name for member in layer if member.isdir())}
            assert {name.rpartition("/")[0] for name in layer.getnames()} <= folders
            assert not [name for name in layer.getnames() if {"", ".."} & set(name.split("/"))]
