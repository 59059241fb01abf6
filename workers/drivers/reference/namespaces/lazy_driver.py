"""What the backends that read on demand have in common: each layer is converted and published alone."""

from typing import ClassVar

from workers.drivers.contract import Image, Layer, OptionsT
from workers.drivers.reference.namespaces.driver import NamespaceDriver
from workers.host.requirements import require_fuse, require_program
from workers.images.conversions import Format
from workers.images.store_client import Blob


class LazyDriver(NamespaceDriver[OptionsT]):
    converted_to: ClassVar[Format]

    def check(self) -> None:
        super().check()
        require_fuse()
        require_program("tar", "tar")

    def blobs_of(self, layer: Layer) -> tuple[Blob, ...]:
        return self.converted_to.convert(self.library, layer).blobs

    def publish(self, image: Image) -> int:
        tar = self.library.changed_layer_tar(image)
        return self.converted_to.convert(self.library, image.layers[-1], tar).added_bytes
