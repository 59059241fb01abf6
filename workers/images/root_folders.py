"""Images unpacked into plain folders, for tools that take a root file system."""

import hashlib
from pathlib import Path

from workers.images.conversions import delete_as_owner
from workers.images.image import Image
from workers.images.library import Library
from workers.images.unpack import unpack_flat

KEY_DIGITS = 16


class RootFolders:
    """They stay between runs, as an engine's images do, for as long as the library has their layers."""

    def __init__(self, folder: Path, library: Library) -> None:
        self._folder, self._library = folder, library

    def unpacked(self, image: Image) -> Path:
        root = self._folder / _key(image)
        if not root.exists():
            draft = root.with_suffix(".draft")
            delete_as_owner(draft)
            unpack_flat((self._library.blob_path(layer.digest) for layer in image.layers), draft)
            draft.rename(root)
        return root.resolve()

    def remove_unused(self) -> None:
        if held := set(self._folder.glob("*")):
            for root in held - {self._folder / _key(image) for image in self._library.images()}:
                delete_as_owner(root)


def _key(image: Image) -> str:
    return hashlib.sha256(" ".join(layer.digest for layer in image.layers).encode()).hexdigest()[:KEY_DIGITS]
