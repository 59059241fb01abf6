"""A layer as SquashFS, which an ordinary user can mount through FUSE."""

from pathlib import Path

from workers.lab.conversions import Format, run_as_owner


def _build(tree: Path, scratch: Path) -> tuple[Path]:
    packed = scratch / "squashfs"
    run_as_owner("mksquashfs", tree, packed, "-comp", "lz4", "-no-exports", "-no-progress", "-quiet")
    return (packed,)


SQUASHFS = Format("squashfs", _build)
