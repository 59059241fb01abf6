"""What one backend keeps ready on this host: the prepared image's disk and template."""

import hashlib
import math
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import IO

from workers.drivers.contract import Driver, DriverError, Image, Options, Site, Unsupported
from workers.drivers.reference.microvm.disk import MOST_PARTITIONS, Disk
from workers.drivers.reference.microvm.guest import initramfs, launcher_for
from workers.drivers.reference.microvm.hardware import Hardware, host_cpu, kvm_works, qemu_version
from workers.drivers.reference.microvm.kernel import find_kernel
from workers.drivers.reference.microvm.processes import ProcessGroup
from workers.drivers.reference.microvm.qemu import Blueprint, Snapshot, devices
from workers.drivers.reference.microvm.sandbox import Sandbox
from workers.drivers.reference.microvm.templates import Templates
from workers.images.erofs import EROFS
from workers.images.lazy_files import LazyFiles
from workers.images.library import Library
from workers.images.store_client import Blob

MOST_LAYERS = MOST_PARTITIONS // 2  # which is also Docker's limit
BOOT_SECONDS = 180  # an emulated boot on a badly overloaded host
CONVERSIONS_AT_ONCE = 4  # each holds a whole unpacked layer on disk


@dataclass(frozen=True, slots=True)
class _Prepared:
    blobs: Sequence[Blob]
    blueprint: Blueprint
    template: Snapshot
    files: LazyFiles


class MicrovmNode(Driver[Options]):
    """The part of the driver that deals with images."""

    uses_store = True

    def __init__(self, options: Options, site: Site) -> None:
        super().__init__(options, site)
        self._library = Library(site.library)
        self._templates = Templates(site.folder / "templates")
        self._published: dict[str, str] = {}
        self._group: ProcessGroup | None = None
        self._files: LazyFiles | None = None
        self._prepared: _Prepared | None = None
        self._cold_blueprints: dict[str, Blueprint] = {}
        self._kvm: Future[bool] | None = None

    @cached_property
    def version(self) -> str:
        return f"QEMU {qemu_version()}, guest Linux {find_kernel().release}"

    def prepare(self, image: Image) -> None:
        if not 0 < len(image.layers) <= MOST_LAYERS:
            raise Unsupported(f"it starts images of 1 to {MOST_LAYERS} layers, not {len(image.layers)}")
        self.site.folder.mkdir(parents=True, exist_ok=True)
        self._group = self._group or ProcessGroup()
        self._files = self._files or LazyFiles(self.site.store, self.site.folder)
        kernel = find_kernel()
        with ThreadPoolExecutor(1) as beside:
            # Once, so that a run never changes between KVM and the emulator.
            self._kvm = self._kvm or beside.submit(kvm_works, kernel, self._group)
            blobs = self._convert(image)
        hardware = Hardware(math.ceil(self.site.cpus), self.site.memory_mb, self._kvm.result())
        blueprint = Blueprint(
            hardware,
            kernel,
            initramfs(kernel, image),
            _disk(self._files, blobs),
            self._group,
            launcher_for(image),
        )
        self._prepared = _Prepared(blobs, blueprint, self._template(blueprint, blobs), self._files)

    def drop_cache(self) -> None:
        prepared = self._ready()
        prepared.files.drop_cache()
        disk = _disk(prepared.files, prepared.blobs)
        self._prepared = replace(prepared, blueprint=replace(prepared.blueprint, disk=disk))

    def make_cold(self, name: str) -> None:
        prepared = self._ready()
        disk = _disk(prepared.files, prepared.blobs, name)
        self._cold_blueprints[name] = replace(prepared.blueprint, disk=disk)

    def remove_cold_copy(self, name: str) -> None:
        if self._cold_blueprints.pop(name, None):
            self._ready().files.forget(name)

    def publish(self, image: Image) -> int:
        """The new template is made here too, but stays on the node and so adds no bytes to the store."""
        top = EROFS.convert(self._library, image.layers[-1], self._library.changed_layer_tar(image))
        blueprint, blobs = self._ready().blueprint, [*self._ready().blobs[:-2], *top.blobs]
        self._published[image.digest] = self._made_from(blueprint, blobs)
        self._template(blueprint, blobs)
        return top.added_bytes

    def forget(self, image: Image) -> None:
        if made_from := self._published.pop(image.digest, None):
            self._templates.remove(made_from)

    def close(self) -> None:
        self._prepared = None
        self._cold_blueprints.clear()
        group, files, self._group, self._files = self._group, self._files, None, None
        with ExitStack() as in_reverse:
            in_reverse.callback(self._templates.remove_unfinished)
            for held in (files, group):
                if held:
                    in_reverse.callback(held.close)

    def _ready(self) -> _Prepared:
        if self._prepared is None:
            raise DriverError("no image is prepared")
        return self._prepared

    def _convert(self, image: Image) -> list[Blob]:
        with ThreadPoolExecutor(CONVERSIONS_AT_ONCE) as pool:
            layers = pool.map(partial(EROFS.convert, self._library), image.layers)
            return [blob for layer in layers for blob in layer.blobs]

    def _made_from(self, blueprint: Blueprint, blobs: Sequence[Blob]) -> str:
        hardware = blueprint.hardware
        machine = (hardware.arguments(), devices("", 0, 0, 0), hardware.kernel_options(), host_cpu("flags"))
        return repr((self.version, machine, hashlib.sha256(blueprint.initramfs).digest(), list(blobs)))

    def _template(self, blueprint: Blueprint, blobs: Sequence[Blob]) -> Snapshot:
        def boot_and_save(memory: IO[bytes]) -> bytes:
            # It reads the library itself, as a builder elsewhere would, and so leaves this node's cache cold.
            disk = Disk([self._library.blob_path(blob.digest) for blob in blobs])
            guest = Sandbox(f"{self.site.prefix}template", replace(blueprint, disk=disk), self.site.folder)
            deadline = threading.Timer(BOOT_SECONDS, guest.destroy)
            deadline.start()
            try:
                return guest.save_as_template(memory)
            except DriverError as error:
                cause = f"it took over {BOOT_SECONDS} s" if guest.destroyed else error
                raise DriverError(f"the template did not boot: {cause}") from error
            finally:
                deadline.cancel()
                guest.destroy()

        return self._templates.get(self._made_from(blueprint, blobs), boot_and_save)


def _disk(files: LazyFiles, blobs: Sequence[Blob], copy: str = "") -> Disk:
    return Disk([files.path(blob.digest, blob.size, copy) for blob in blobs])
