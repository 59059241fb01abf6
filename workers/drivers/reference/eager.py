"""The baseline that DSec, WeEnv and AgentENV all argue against."""

from pathlib import Path

from workers.drivers.contract import Image, Layer, Mechanism, Options, Site
from workers.drivers.reference.namespaces.driver import NamespaceDriver, key_of
from workers.drivers.reference.namespaces.messages import SCRATCH_FOLDER, UNPACKED_FOLDER
from workers.host.requirements import require_program
from workers.images.conversions import delete_as_owner, run_as_owner
from workers.images.store_client import Blob
from workers.images.unpack import unpack_flat


class EagerDriver(NamespaceDriver[Options]):
    """Downloads and unpacks every layer whole, then starts a sandbox in namespaces."""

    layer_format = "workers.drivers.reference.namespaces.unpacked_layers:Unpacked"
    mechanism = Mechanism(
        system="",
        shares=(
            "Every layer is downloaded as tar.gz, verified and unpacked before the first start",
            "Layers stream in parallel, and concurrent starts share one download",
            "A changed image is published as one artifact for the whole combination of layers",
        ),
        lacks=("A container engine's daemon, API, networking and seccomp filter",),
    )

    def __init__(self, options: Options, site: Site) -> None:
        super().__init__(options, site)
        self._artifacts: dict[str, Layer] = {}

    def check(self) -> None:
        super().check()
        require_program("tar", "tar")
        require_program("unshare", "util-linux")

    def layers_of(self, image: Image) -> tuple[Layer, ...]:
        artifact = self._artifacts.get(image.digest)
        return (artifact,) if artifact else image.layers

    def blobs_of(self, layer: Layer) -> tuple[Blob, ...]:
        return (Blob(layer.digest, layer.size),)

    def drop_cache(self) -> None:
        super().drop_cache()
        self._delete(Path(UNPACKED_FOLDER), Path(SCRATCH_FOLDER))

    def remove_cold_copy(self, name: str) -> None:
        layers = self._cold_copies.get(name, ())
        super().remove_cold_copy(name)
        self._delete(*(Path(UNPACKED_FOLDER, layer.key) for layer in layers))

    def publish(self, image: Image) -> int:
        scratch = self.site.folder / _scratch_of(image)  # deleting it is not publishing, so `forget` does
        lower = [self.library.blob_path(layer.digest) for layer in image.layers[:-1]]
        unpack_flat([*lower, self.library.changed_layer_tar(image)], scratch / "tree")
        tar = scratch / "flat.tar"
        run_as_owner(
            "tar", "--create", "--numeric-owner", f"--file={tar}", f"--directory={scratch}/tree", "."
        )
        digest = self.library.blobs.add_compressed(tar)
        self._artifacts[image.digest] = Layer(digest, self.library.blobs.size(digest), image.unpacked_bytes)
        return self._artifacts[image.digest].size

    def forget(self, image: Image) -> None:
        self._delete(_scratch_of(image))
        if artifact := self._artifacts.pop(image.digest, None):
            self._delete(Path(UNPACKED_FOLDER, key_of(artifact)))
            self.library.blobs.remove(artifact.digest)

    def close(self) -> None:
        """The layers of the library's images stay on disk for the next run, as a container engine's do."""
        super().close()
        self._delete(Path(SCRATCH_FOLDER))
        for digest in list(self._artifacts):
            self.forget(Image("", digest))
        if unpacked := {path.name for path in (self.site.folder / UNPACKED_FOLDER).glob("*")}:
            used = {key_of(layer) for image in self.library.images() for layer in image.layers}
            self._delete(*(Path(UNPACKED_FOLDER, key) for key in unpacked - used))

    def _delete(self, *paths: Path) -> None:
        for path in paths:
            delete_as_owner(self.site.folder / path)


def _scratch_of(image: Image) -> Path:
    return Path(SCRATCH_FOLDER, image.digest.partition(":")[2])
