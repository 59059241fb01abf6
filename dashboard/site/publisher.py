"""Copies the public site into a folder that opens from disk or from any static host."""

import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from bs4 import BeautifulSoup
from django.conf import settings
from django.utils import timezone

from dashboard.site.crawler import Resource, crawl, is_live
from dashboard.site.static_pages import add_to_footer, file_of, forward, relink, remove_live_parts
from measurements.errors import InputError

PAGES_PER_KIND = 40  # enough for the samples behind every figure of the front page
LARGEST_DOWNLOAD = 25 * 2**20  # the limit of the strictest common static host
MOST_BYTES_READ = 250 * 2**20  # of downloads, so that ten million samples are never exported
MANIFEST = ".envtax-site"


@dataclass(slots=True)
class Publication:
    files: dict[str, PurePosixPath] = field(default_factory=dict)
    """By address."""
    left_out: list[str] = field(default_factory=list)
    bytes_read: int = 0


def publish(folder: Path, per_kind: int = PAGES_PER_KIND) -> Publication:
    """The folder is touched only once the whole site is built. Files that others added to it stay."""
    try:
        ours = _files_of_ours(folder)
        with tempfile.TemporaryDirectory(prefix="envtax-site-") as staging:
            publication = _build(Path(staging), per_kind)
            _replace(folder, ours, Path(staging), {str(file) for file in publication.files.values()})
    except OSError as error:
        raise InputError(f"cannot publish to {folder}: {error.strerror}") from error
    return publication


def _files_of_ours(folder: Path) -> set[str]:
    if (folder / MANIFEST).is_file():
        return set((folder / MANIFEST).read_text(errors="replace").splitlines())
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} contains files that envtax did not publish; name a new or empty folder")
    return set()


def _build(staging: Path, per_kind: int) -> Publication:
    publication, pages = Publication(), {}
    for resource in crawl(per_kind, trim=remove_live_parts):
        if is_live(resource.final_url):
            continue
        if not resource.has_content:
            publication.left_out.append(f"{resource.url} answered {resource.status}")
            continue
        file = file_of(resource.url, is_page=resource.page is not None)
        (staging / file).parent.mkdir(parents=True, exist_ok=True)
        if resource.page is not None:
            (staging / file).write_bytes(resource.page.encode())
            pages[file] = resource.final_url
        elif resource.url.startswith(settings.STATIC_URL):
            (staging / file).write_bytes(b"".join(resource.chunks))
        elif not _download(resource, staging / file, publication):
            publication.left_out.append(f"{resource.url} is too large")
            continue
        publication.files[resource.url] = file

    # Only now is it known which links have a file.
    note = f" This is a static copy, made on {timezone.now():%Y-%m-%d}."
    for file, base in pages.items():
        page = BeautifulSoup((staging / file).read_text(encoding="utf-8"), "html.parser")
        relink(page, base, file, publication.files)
        if (target := publication.files.get(base, file)) != file:
            forward(page, file, target)
        add_to_footer(page, note)
        (staging / file).write_bytes(page.encode())
    return publication


def _download(resource: Resource, path: Path, publication: Publication) -> bool:
    with path.open("wb") as file:
        for chunk in resource.chunks:
            publication.bytes_read += file.write(chunk)
            if file.tell() > LARGEST_DOWNLOAD or publication.bytes_read > MOST_BYTES_READ:
                return False
    return True


def _replace(folder: Path, old: set[str], staging: Path, new: set[str]) -> None:
    root = folder.resolve()
    for name in sorted(old | new):
        if root not in (root / name).resolve().parents:
            raise InputError(f"{folder}: {name!r} leads out of the folder; name a new or empty folder")
        if name not in old and (root / name).exists():
            raise InputError(
                f"{folder / name} was not published by envtax, and would be overwritten; move it first"
            )
    root.mkdir(parents=True, exist_ok=True)
    # Listing both first lets the next attempt finish one that was cut short.
    _write_manifest(root, old | new)
    for name in old - new:
        (root / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            if (root / parent).is_dir() and not any((root / parent).iterdir()):
                (root / parent).rmdir()
    for name in new:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(staging / name, root / name)
    _write_manifest(root, new)


def _write_manifest(root: Path, names: set[str]) -> None:
    (root / MANIFEST).write_text("".join(f"{name}\n" for name in sorted(names)))
