"""What becomes of a stranger's layers on their way into the library."""

import tarfile

import pytest

from measurements.errors import InputError
from tests.support.archives import add_layers, entry, file, folder, hard_link, symlink, tar


def top_layer(library, *layers, **settings):
    image = add_layers(library, *layers, **settings)
    with tarfile.open(library.blob_path(image.layers[-1].digest)) as top:
        return {member.name: member for member in top}


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([symlink("a", "a"), file("a/b")], "loop"),
        ([symlink("a", "/b"), symlink("b", "../a"), file("a/.wh.c", b"")], "loop"),
        ([symlink("a", "/a"), hard_link("b", "a/c")], "loop"),
        ([hard_link("a", "absent")], "not a file in the image"),
        ([hard_link("a", __file__)], "not a file in the image"),
        ([symlink("up", "/"), hard_link("a", f"up{__file__}")], "not a file in the image"),
        ([hard_link("a", "/")], "not a file in the image"),
        ([file("a/.wh...", b"")], "does not name a file"),
        ([symlink("/", "/elsewhere")], "does not name a file"),
        ([file("a/../..")], "does not name a file"),
        ([file("a"), file("a/b")], "to be a folder"),
        ([file("a/" * 1000 + "b")], "folders deep"),
        ([file("a" * 256)], "cannot store"),
        ([file("a", uid=2**32)], "owner"),
        ([], "contains no files"),
    ],
)
def test_a_layer_that_cannot_be_unpacked_is_refused(empty_library, entries, cause):
    with pytest.raises(InputError, match=cause):
        add_layers(empty_library, tar(*entries))
    assert empty_library.names() == ["standard"]
    assert not list(empty_library.folder.glob("b*/**/*"))


def test_an_opaque_folder_hides_only_the_layers_below_wherever_its_marker_stands(empty_library):
    lower = tar(file("d/old"), file("d/sub/old"), file("kept"))
    upper = tar(file("d/new"), folder("d/sub"), file("d/.wh..wh..opq", b""))
    assert set(top_layer(empty_library, lower, upper)) == {
        "d",
        "d/new",
        "d/.wh.old",
        "d/sub",
        "d/sub/.wh.old",
    }


def test_a_relative_link_is_followed(empty_library):
    lower = tar(folder("usr/lib"), symlink("lib", "usr/lib"))
    assert set(top_layer(empty_library, lower, tar(file("./lib/x")))) == {"usr", "usr/lib", "usr/lib/x"}


def test_a_folder_may_replace_a_link(empty_library):
    upper = tar(folder("run"), file("run/.wh..wh..opq", b""), file("run/x"))
    assert set(top_layer(empty_library, tar(symlink("run", "/elsewhere")), upper)) == {"run", "run/x"}


def test_an_unlisted_parent_keeps_its_owner_and_mode(empty_library):
    parent = top_layer(empty_library, tar(folder("tmp", 0o1777, uid=7)), tar(file("tmp/x")))["tmp"]
    assert (parent.mode, parent.uid) == (0o1777, 7)


def test_a_hard_link_to_a_lower_layer_brings_its_file_along(empty_library):
    top = top_layer(empty_library, tar(file("a", b"abc"), hard_link("b", "a")), tar(hard_link("c", "b")))
    assert (top["a"].size, top["b"].linkname, top["c"].linkname) == (3, "a", "a")


def test_devices_are_left_out(empty_library):
    assert set(top_layer(empty_library, tar(file("a"), entry("disk", tarfile.BLKTYPE, devmajor=8)))) == {"a"}


def test_a_missing_workdir_is_made_where_its_links_lead(empty_library):
    top = top_layer(empty_library, tar(symlink("app", "/srv")), WorkingDir="/app/work")
    assert top["srv/work"].isdir()


def test_no_layer_is_empty_or_repeated(empty_library):
    again = tar(file("a"))
    layers = add_layers(empty_library, again, tar(), tar(file(".wh.a", b"")), again).layers
    assert len(layers) == len({layer.digest for layer in layers}) == 3


def test_a_source_gives_the_same_layers_in_every_release(empty_library):
    lower = tar(folder("./usr/lib"), symlink("lib", "usr/lib"), symlink("run", "/srv"), file("d/a"))
    upper = tar(file("lib/x"), hard_link("b", "./d/a"), file("d/.wh..wh..opq", b""))

    image = add_layers(empty_library, lower, upper, WorkingDir="/run/work")

    assert empty_library.diff_ids(image) == [
        "sha256:4b5681437f47ea718d95023e71d8d3b6fdca4428f52aa8da95d67159ea515568",
        "sha256:a09cc1258a5c2b76ab2e5a38020577be1f6fe49619ca43bd5c2d4673532447b5",
    ]
