import bz2
import codecs
import gzip
import json
import lzma
import os
import struct
import tarfile
from contextlib import closing
from functools import partial

import pytest

from measurements.errors import InputError
from tests.support.archives import (
    OciLayout,
    add_archive,
    add_layers,
    add_source,
    config_of,
    file,
    saved_files,
    sha256,
    symlink,
    tar,
    tar_of,
    zip_of,
)
from workers.host.engines.client import connect
from workers.images.archive import zstd

LAYERS = tar(file("a", b"first")), tar(file("srv/b", b"second"))
SETTINGS = {"Env": ["PATH=/bin", "GREETING=hello there"], "WorkingDir": "/srv"}
SAVED = saved_files(*LAYERS, **SETTINGS)


@pytest.fixture
def expected(empty_library):
    image = add_layers(empty_library, *LAYERS, name="expected", **SETTINGS)
    assert (image.env, image.workdir, image.unpacked_bytes) == (tuple(SETTINGS["Env"]), "/srv", 11)
    return image.digest


def oci_files(**how):
    layout = OciLayout()
    return layout.finish(layout.image(*LAYERS, **SETTINGS, **how))


def write_folder(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def parallel_zstd(content):
    """pzstd puts the size of each frame in a skippable one before it."""
    frame = zstd.compress(content)
    return struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame


@pytest.mark.parametrize(
    "compress",
    [
        bytes,
        gzip.compress,
        zstd.compress,
        parallel_zstd,
        lzma.compress,
        bz2.compress,
        partial(bz2.compress, compresslevel=1),
    ],
)
def test_compression_of_the_archive_or_its_layers_changes_nothing(empty_library, expected, compress):
    assert add_archive(empty_library, compress(tar_of(SAVED)), "saved").digest == expected
    assert add_archive(empty_library, tar_of(oci_files(compress=compress)), "oci").digest == expected


def test_an_unpacked_archive_is_read_as_an_image(empty_library, expected, tmp_path):
    assert add_source(empty_library, write_folder(tmp_path / "oci", oci_files()), "oci").digest == expected
    assert add_source(empty_library, write_folder(tmp_path / "old", SAVED), "old").digest == expected


def test_the_layout_of_docker_25_is_read(empty_library, expected):
    config = next(content for name, content in SAVED.items() if len(name) == 69)
    paths = [f"blobs/sha256/{sha256(blob)}" for blob in (config, *LAYERS)]
    manifest = json.dumps([{"Config": paths[0], "RepoTags": None, "Layers": paths[1:]}]).encode()
    files = oci_files(compress=bytes) | {"manifest.json": manifest}
    assert add_archive(empty_library, tar_of({f"./{name}": files[name] for name in files})).digest == expected


def test_the_archives_own_names_may_be_absolute(empty_library, expected):
    assert add_archive(empty_library, tar_of({f"/{name}": SAVED[name] for name in SAVED})).digest == expected


def test_a_layer_may_be_a_link_to_another_member(empty_library, expected):
    members = [file(name.replace("1/layer", "shared/layer"), content) for name, content in SAVED.items()]
    archive = tar(*members, symlink("1/layer.tar", "../shared/layer.tar"))
    assert add_archive(empty_library, archive).digest == expected


def test_a_manifest_saved_by_a_windows_editor_is_read(empty_library, expected):
    edited = SAVED | {"manifest.json": codecs.BOM_UTF8 + SAVED["manifest.json"] + b"\r\n"}
    assert add_archive(empty_library, tar_of(edited)).digest == expected


def test_this_machines_platform_is_chosen_from_an_index(empty_library, expected):
    layout = OciLayout()
    absent = {"digest": f"sha256:{sha256(b'')}", "platform": {"os": "unknown", "architecture": "unknown"}}
    index = layout.index(
        layout.image(LAYERS[0], architecture="mips"), absent, layout.image(*LAYERS, **SETTINGS)
    )
    assert add_archive(empty_library, tar_of(layout.finish(index))).digest == expected


def test_the_first_variant_for_this_machine_is_chosen(empty_library, expected):
    layout = OciLayout()
    index = layout.index(layout.image(*LAYERS, **SETTINGS), layout.image(LAYERS[0]))
    assert add_archive(empty_library, tar_of(layout.finish(index))).digest == expected


@pytest.mark.parametrize(
    ("manifest_type", "config_type"),
    [
        ("oci.image.manifest.v1", "oci.image.config.v1"),
        ("docker.distribution.manifest.v2", "docker.container.image.v1"),
    ],
)
def test_artifacts_beside_the_image_are_passed_over(empty_library, expected, manifest_type, config_type):
    layout = OciLayout()

    def manifest(config, kind, layers=()):
        described = layout.blob(config, mediaType=f"application/vnd.{kind}+json")
        document = {"config": described, "layers": [layout.blob(layer) for layer in layers]}
        return layout.blob(json.dumps(document).encode(), mediaType=f"application/vnd.{manifest_type}+json")

    files = layout.finish(
        layout.blob(b"<notes/>", mediaType="application/xml"),
        manifest(b"{}", "oci.empty.v1"),
        manifest(config_of(LAYERS, **SETTINGS), config_type, LAYERS),
    )
    assert add_archive(empty_library, tar_of(files)).digest == expected


def two_images():
    layout = OciLayout()
    return layout.finish(layout.image(LAYERS[0]), layout.image(LAYERS[1]))


REFUSED = {
    "damaged, cut short or not a tar": b"",
    r"not a tar archive \(": b"plain text\n" * 100,
    "cut short": gzip.compress(tar_of(SAVED))[:-40],
    "it is a zip archive, not a tar": zip_of(SAVED),
    "unpack it and add the folder": LAYERS[0],
    "layer 2 does not match its digest": tar_of(SAVED | {"1/layer.tar": tar(file("other"))}),
    "' does not match its digest": tar_of(
        {name: text.replace(b"hello", b"HELLO") for name, text in SAVED.items()}
    ),
    "'0/layer.tar' is missing": tar_of({name: text for name, text in SAVED.items() if name != "0/layer.tar"}),
    "outside the archive's root": tar_of(SAVED | {"../out": b""}),
    "'manifest.json': Invalid JSON": tar_of(SAVED | {"manifest.json": b"[{"}),
    "is for 'linux/mips'": tar_of(saved_files(*LAYERS, architecture="mips")),
    "no image for 'linux/": tar_of(oci_files(architecture="mips")),
    "contains 2 images": tar_of(two_images()),
    "the limit is 125": tar_of(saved_files(*[b""] * 126)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_archive_is_refused_in_one_line(empty_library, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        add_archive(empty_library, REFUSED[cause])
    assert "\n" not in str(refusal.value)
    assert empty_library.names() == ["standard"]


def test_a_layout_may_not_name_a_file_outside_itself(empty_library, tmp_path):
    layout = write_folder(tmp_path / "layout", SAVED)
    (layout / "0/layer.tar").rename(tmp_path / "outside.tar")
    (layout / "0/layer.tar").symlink_to(tmp_path / "outside.tar")
    with pytest.raises(InputError, match="outside the archive's root"):
        add_source(empty_library, layout)


def test_an_absolute_name_in_a_layout_is_not_a_file_of_this_machine(empty_library, tmp_path):
    (tmp_path / "outside.tar").write_bytes(LAYERS[0])
    manifest = SAVED["manifest.json"].replace(b"0/layer.tar", bytes(tmp_path / "outside.tar"))
    with pytest.raises(InputError, match=r"outside\.tar' is missing"):
        add_source(empty_library, write_folder(tmp_path / "layout", SAVED | {"manifest.json": manifest}))


def test_a_folder_becomes_one_layer_and_its_links_are_not_followed(empty_library, tmp_path):
    root = write_folder(tmp_path / "root", {"etc/naïve": b"abc"})
    os.link(root / "etc/naïve", root / "same")
    (root / "out").symlink_to(tmp_path)
    [layer] = add_source(empty_library, root).layers
    with tarfile.open(empty_library.blob_path(layer.digest)) as packed:
        links = {member.name: member.linkname for member in packed}
    assert links == {"etc": "", "etc/naïve": "", "same": "etc/naïve", "out": str(tmp_path)}


def test_a_folder_that_holds_the_library_is_refused(empty_library, tmp_path):
    with pytest.raises(InputError, match="own data folder"):
        add_source(empty_library, tmp_path)


@pytest.mark.parametrize("engine_fixture", ["docker_host", "podman_host"])
def test_an_image_is_copied_from_the_engine(empty_library, expected, engine_fixture, request, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", request.getfixturevalue(engine_fixture))
    with closing(connect()) as engine:
        list(engine.load_image(tar_of(saved_files(*LAYERS, tags=["team/task:1"], **SETTINGS))))
        try:
            assert add_source(empty_library, "team/task:1").digest == expected
        finally:
            engine.remove_image("team/task:1")
    with pytest.raises(InputError, match="the engine has no such image"):
        add_source(empty_library, "team/absent", "absent")
