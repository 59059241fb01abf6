"""A layer as SquashFS, which an ordinary user can mount through FUSE."""

from pathlib import Path

from workers.images.conversions import Format, run_as_owner

COMPRESSION = ("-comp", "zstd", "-Xcompression-level", "3")
"""zstd's usual level. It saves more time on the link than it costs to unpack, and packs quickly."""


def _build(tree: Path, scratch: Path) -> tuple[Path]:
    packed = scratch / "squashfs"
    run_as_owner("mksquashfs", tree, packed, *COMPRESSION, "-no-exports", "-no-progress", "-quiet")
    return (packed,)


SQUASHFS = Format("squashfs-zstd", _build)
