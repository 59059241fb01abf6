"""Builds image archives as Docker and OCI tools write them, from layers given entry by entry."""

import gzip
import hashlib
import io
import json
import shutil
import tarfile
import zipfile
from functools import partial
from pathlib import Path

from workers.host.architecture import host_architecture
from workers.images.sources import read_source


def entry(name, kind, content=b"", **fields):
    info = tarfile.TarInfo(name)
    info.type, info.size = kind, len(content)
    for field, value in fields.items():
        setattr(info, field, value)
    return info, content


def file(name, content=b"x", **fields):
    return entry(name, tarfile.REGTYPE, content, **fields)


def folder(name, mode=0o755, **fields):
    return entry(name, tarfile.DIRTYPE, mode=mode, **fields)


def symlink(name, target):
    return entry(name, tarfile.SYMTYPE, linkname=target)


def hard_link(name, target):
    return entry(name, tarfile.LNKTYPE, linkname=target)


def tar(*entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for info, content in entries:
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def tar_of(files):
    return tar(*(file(name, content) for name, content in files.items()))


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def busybox_layer():
    """The least that a sandbox can start from."""
    program = file("bin/busybox", Path(shutil.which("busybox")).read_bytes(), mode=0o755)
    return tar(program, *(symlink(f"bin/{name}", "busybox") for name in ("sh", "cat", "ls", "sleep", "stat")))


def config_of(layers, architecture=None, **settings):
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{sha256(layer)}" for layer in layers]}
    platform = {"architecture": architecture or host_architecture(), "os": "linux"}
    return json.dumps({**platform, "config": settings, "rootfs": rootfs}).encode()


def saved_files(*layers, tags=(), **settings):
    """As `docker save` wrote before Docker 25."""
    config = config_of(layers, **settings)
    files = {f"{number}/layer.tar": layer for number, layer in enumerate(layers)}
    manifest = [{"Config": f"{sha256(config)}.json", "RepoTags": list(tags), "Layers": list(files)}]
    return {**files, f"{sha256(config)}.json": config, "manifest.json": json.dumps(manifest).encode()}


class OciLayout:
    def __init__(self):
        self.files = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}

    def blob(self, content, **fields):
        self.files[f"blobs/sha256/{sha256(content)}"] = content
        return {"digest": f"sha256:{sha256(content)}", "size": len(content), **fields}

    def image(self, *layers, compress=gzip.compress, architecture=None, **settings):
        config = self.blob(config_of(layers, architecture, **settings))
        manifest = {"config": config, "layers": [self.blob(compress(layer)) for layer in layers]}
        platform = {"os": "linux", "architecture": architecture or host_architecture()}
        return self.blob(json.dumps(manifest).encode(), platform=platform)

    def index(self, *manifests):
        return self.blob(json.dumps({"manifests": manifests}).encode())

    def finish(self, *manifests):
        return {**self.files, "index.json": json.dumps({"schemaVersion": 2, "manifests": manifests}).encode()}


def add_source(library, source, name="mine"):
    return library.add(name, partial(read_source, str(source)))


def add_archive(library, content, name="mine"):
    path = library.folder.with_name(f"{name}.tar")
    path.write_bytes(content)
    return add_source(library, path, name)


def add_layers(library, *layers, name="mine", **settings):
    return add_archive(library, tar_of(saved_files(*layers, **settings)), name)
