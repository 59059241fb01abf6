import gzip
import io
import os
import stat

import pytest

from tests.support.archives import file, folder, hard_link, sha256, symlink, tar
from workers.drivers.contract import DriverError
from workers.images.unpack import unpack_flat, unpack_layer


def test_deletions_take_the_form_that_overlayfs_reads(tmp_path):
    layer = tar(folder("d", 0o555), file("d/.wh..wh..opq", b""), file(".wh.gone", b""))
    unpack_layer(io.BytesIO(gzip.compress(layer)), tmp_path)
    assert {path.name for path in tmp_path.rglob("*")} == {"d", "gone"}
    assert (tmp_path / "gone").is_char_device() and (tmp_path / "gone").stat().st_rdev == 0
    assert os.getxattr(tmp_path / "d", "user.overlay.opaque") == b"y"
    assert stat.S_IMODE((tmp_path / "d").stat().st_mode) == 0o555


def test_links_modes_and_times_are_kept(tmp_path):
    unpack_layer(io.BytesIO(tar(file("a", mode=0o666, mtime=1234), hard_link("b", "a"))), tmp_path)
    status = (tmp_path / "b").stat()
    assert (status.st_nlink, stat.S_IMODE(status.st_mode), status.st_mtime) == (2, 0o666, 1234)


def test_a_layer_that_is_cut_short_or_not_the_one_asked_for_is_an_error(tmp_path):
    packed = gzip.compress(tar(file("a")))
    unpack_layer(io.BytesIO(packed), tmp_path / "whole", f"sha256:{sha256(packed)}")
    with pytest.raises(DriverError, match="ended early"):
        unpack_layer(io.BytesIO(packed[:-4]), tmp_path / "cut")
    with pytest.raises(DriverError, match="does not match"):
        unpack_layer(io.BytesIO(packed), tmp_path / "other", f"sha256:{sha256(b'')}")


def test_nothing_is_written_outside_the_folder(tmp_path):
    for number, layer in enumerate([tar(file("../out")), tar(symlink("up", ".."), file("up/out"))]):
        with pytest.raises(DriverError, match="cannot unpack"):
            unpack_layer(io.BytesIO(layer), tmp_path / str(number))
    assert not (tmp_path / "out").exists()


def test_layers_are_applied_to_one_folder_in_order(tmp_path):
    lower = tar(file("a"), file("b"), file("d/old"), file("e/old"), symlink("up", ".."))
    upper = tar(
        file(".wh.a", b""),
        file("b", b"new"),
        file("d/new"),
        file("d/.wh..wh..opq", b""),
        file("e"),
        file("up/x"),
    )
    flat = tmp_path / "flat"
    unpack_flat([io.BytesIO(lower), io.BytesIO(upper)], flat)
    assert {str(path.relative_to(flat)) for path in flat.rglob("*")} == {"b", "d", "d/new", "e", "up", "up/x"}
    assert (flat / "b").read_bytes() == b"new"
    assert list(tmp_path.iterdir()) == [flat]
