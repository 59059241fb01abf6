import gzip
import io
import tarfile

import pytest

from measurements.errors import InputError
from tests.support.archives import add_layers, file, sha256, tar
from workers.images.conversions import Format
from workers.images.layer_tar import Contents
from workers.images.store import Store
from workers.images.store_client import StoreClient

BASE, TOP = tar(file("base")), tar(file("top"))


def blobs(library):
    return set((library.folder / "blobs").rglob("*")) - {library.folder / "blobs/sha256"}


def test_an_unknown_name_is_bad_input(empty_library):
    for name in ("absent", "../lock", ""):
        with pytest.raises(InputError, match="no image is called"):
            empty_library.get(name)


@pytest.mark.parametrize("name", ["Upper", "a b", "a..b", "-a", "a\n", "a" * 101, "standard"])
def test_a_name_that_an_engine_could_not_pull_is_refused(empty_library, name):
    with pytest.raises(InputError):
        add_layers(empty_library, BASE, name=name)
    assert empty_library.names() == ["standard"]


def test_a_name_in_use_keeps_its_image(empty_library):
    first = add_layers(empty_library, BASE)
    with pytest.raises(InputError, match="already called"):
        add_layers(empty_library, TOP)
    assert empty_library.get("mine") == first


def test_the_same_files_give_the_same_digest(empty_library):
    assert (
        add_layers(empty_library, BASE, name="a").digest == add_layers(empty_library, BASE, name="b").digest
    )


def test_removing_an_image_frees_only_what_no_other_needs(empty_library):
    add_layers(empty_library, BASE, name="kept")
    before = blobs(empty_library)
    image = add_layers(empty_library, BASE, TOP)
    Format("listing", list_files).convert(empty_library, image.layers[1])
    empty_library.remove("mine")
    assert blobs(empty_library) == before
    assert empty_library.names() == ["standard", "kept"]


def test_a_changed_image_differs_by_one_file_and_is_discarded_whole(empty_library):
    image = add_layers(empty_library, BASE, TOP)
    before = blobs(empty_library)
    changed = empty_library.with_changed_top_layer(image, "token")
    assert changed.layers[0] == image.layers[0]
    with tarfile.open(empty_library.blob_path(changed.layers[1].digest)) as top:
        assert top.getnames() == ["top", "envtax-update"]
        assert top.extractfile("envtax-update").read() == b"token"
    assert empty_library.get("mine") == image
    Format("listing", list_files).convert(empty_library, changed.layers[1])
    empty_library.discard(changed)
    assert blobs(empty_library) == before


def test_publishing_really_packs_the_changed_layer(empty_library):
    changed = empty_library.with_changed_top_layer(add_layers(empty_library, BASE, TOP), "token")
    packed = empty_library.blob_path(changed.layers[1].digest)
    packed.unlink()
    assert empty_library.publish_top_layer(changed) > changed.layers[1].size
    plain = gzip.GzipFile(fileobj=io.BytesIO(packed.read_bytes())).read()
    assert f"sha256:{sha256(plain)}" == empty_library.diff_ids(changed)[1]


def list_files(tree, scratch):
    (scratch / "listing").write_text(repr(sorted(path.name for path in tree.iterdir())))
    return [scratch / "listing"]


def contents(library):
    return set(library.folder.rglob("*"))


def test_what_a_killed_update_left_is_removed_and_nothing_else(empty_library):
    listing = Format("listing", list_files)
    image = add_layers(empty_library, BASE, TOP, name="mine.json")
    listing.convert(empty_library, image.layers[1])
    empty_library.remove_unused()
    before = contents(empty_library)

    changed = empty_library.with_changed_top_layer(image, "token")
    listing.convert(empty_library, changed.layers[1])
    empty_library.blobs.add_bytes(b"a flattened image")
    (empty_library.blobs.folder / "scratch-killed/tree").mkdir(parents=True)
    (empty_library.folder / "building").mkdir()
    empty_library.remove_unused()

    assert contents(empty_library) == before
    assert empty_library.get("mine.json") == image
    assert listing.convert(empty_library, image.layers[1]).added_bytes == 0


def test_an_image_that_is_removed_during_a_run_is_served_to_its_end(empty_library):
    [layer] = add_layers(empty_library, BASE).layers
    with Store(empty_library.folder) as store:
        empty_library.remove("mine")
        empty_library.remove_unused()
        assert len(StoreClient(store.address).read(layer.digest)) == layer.size
    empty_library.remove_unused()
    assert blobs(empty_library) == set()


def test_an_image_that_is_being_added_is_not_taken_for_unused(empty_library):
    def write_contents(folder):
        (folder / "layer.tar").write_bytes(BASE)
        empty_library.remove_unused()
        return Contents([folder / "layer.tar"])

    assert empty_library.diff_ids(empty_library.add("mine", write_contents)) == [f"sha256:{sha256(BASE)}"]
