"""Copies of an image that are new to every node, for backends whose caches envtax cannot drop."""

import secrets
import shutil
from dataclasses import replace

from workers.images.image import Image, Layer
from workers.images.library import Library

# A gzip header holds a time here, which nothing reads.
_TIME_OFFSET, _TIME_BYTES = 4, 4


def fresh_copy(library: Library, image: Image) -> Image:
    """Each layer has a new digest, so it must be downloaded, and a new base, so it must be unpacked."""
    layers = tuple(_restamped(library, layer) for layer in image.layers)
    restamped = library.with_manifest(replace(image, layers=layers), library.diff_ids(image))
    try:
        return library.with_new_base(restamped, secrets.token_hex())
    finally:
        library.blobs.remove(restamped.digest)


def discard_fresh_copy(library: Library, copy: Image) -> None:
    library.discard_new_base(copy)
    for layer in copy.layers:
        library.blobs.remove(layer.digest)


def _restamped(library: Library, layer: Layer) -> Layer:
    with library.blobs.scratch() as scratch:
        with shutil.copyfile(library.blob_path(layer.digest), scratch / "layer").open("r+b") as file:
            file.seek(_TIME_OFFSET)
            file.write(secrets.token_bytes(_TIME_BYTES))
        return replace(layer, digest=library.blobs.add(scratch / "layer"))
