"""The two OCI documents that describe an image: its configuration and its manifest."""

import json
from collections.abc import Sequence
from typing import Any

from workers.host.architecture import host_architecture
from workers.images.blobs import Blobs
from workers.images.image import Image, Layer, User

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
CONFIG_TYPE = "application/vnd.oci.image.config.v1+json"
LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar+gzip"
UNPACKED_BYTES = "envtax.unpacked-bytes"
USER_IDS = "envtax.user-ids"


def write_manifest(blobs: Blobs, image: Image, diff_ids: Sequence[str]) -> str:
    """Store both documents and return the manifest's digest. A diff ID is a layer's digest before gzip."""
    settings: dict[str, Any] = {"Env": list(image.env), "WorkingDir": image.workdir}
    if user := image.user:  # only then, so that other images keep their digests
        ids = " ".join(map(str, (user.uid, user.gid, *user.groups)))
        settings |= {"User": user.name, "Labels": {USER_IDS: ids}}
    config = _add_document(
        blobs,
        architecture=host_architecture(),
        os="linux",
        config=settings,
        rootfs={"type": "layers", "diff_ids": list(diff_ids)},
    )
    return _add_document(
        blobs,
        schemaVersion=2,
        mediaType=MANIFEST_TYPE,
        config={"mediaType": CONFIG_TYPE, "digest": config, "size": blobs.size(config)},
        layers=[
            {
                "mediaType": LAYER_TYPE,
                "digest": layer.digest,
                "size": layer.size,
                "annotations": {UNPACKED_BYTES: str(layer.unpacked_bytes)},
            }
            for layer in image.layers
        ],
    )


def read_image(blobs: Blobs, name: str, digest: str) -> Image:
    manifest = _read_document(blobs, digest)
    settings = _read_document(blobs, manifest["config"]["digest"])["config"]
    layers = tuple(
        Layer(layer["digest"], layer["size"], int(layer["annotations"][UNPACKED_BYTES]))
        for layer in manifest["layers"]
    )
    user = None
    if "User" in settings:
        uid, gid, *groups = map(int, settings["Labels"][USER_IDS].split())
        user = User(settings["User"], uid, gid, tuple(groups))
    return Image(name, digest, layers, tuple(settings["Env"]), settings["WorkingDir"], user)


def config_digest(blobs: Blobs, image: Image) -> str:
    return str(_read_document(blobs, image.digest)["config"]["digest"])


def read_diff_ids(blobs: Blobs, image: Image) -> list[str]:
    return list(_read_document(blobs, config_digest(blobs, image))["rootfs"]["diff_ids"])


def _add_document(blobs: Blobs, **document: Any) -> str:
    return blobs.add_bytes(json.dumps(document, separators=(",", ":")).encode())


def _read_document(blobs: Blobs, digest: str) -> Any:
    return json.loads(blobs.path(digest).read_bytes())
