"""What a page and its address become on disk."""

import hashlib
import posixpath
import re
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from bs4 import BeautifulSoup, Tag
from django.conf import settings
from django.utils.text import slugify

from dashboard.site.references import Reference, Use, in_page

# Safe on every file system, those that fold case among them. A dot could collide with a file's name.
_PLAIN_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,79}")
_NEEDS_A_SERVER = "form, [data-live], script[src*='htmx'], meta[name=htmx-config], meta[http-equiv=refresh]"


def file_of(url: str, is_page: bool) -> PurePosixPath:
    parts = urlsplit(url)
    names = [unquote(name) for name in parts.path.split("/") if name]
    if url.startswith(settings.STATIC_URL):
        return PurePosixPath(*names)  # stylesheets refer to their neighbours by these names
    file = PurePosixPath("index.html" if is_page else names.pop())
    stem = _plain(file.stem) + (f"-{_fingerprint(parts.query)}" if parts.query else "")
    return PurePosixPath(*map(_plain, names), stem + file.suffix)


def _plain(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else f"{slugify(name)[:40]}-{_fingerprint(name)}"


def _fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def remove_live_parts(page: BeautifulSoup) -> None:
    for tag in page.select(_NEEDS_A_SERVER):
        tag.extract()
    # Such as a link for each of a job's steps. They would use up the pages that are copied.
    for tag in page.select("a[rel=nofollow]"):
        tag.unwrap()
    for tag in page.find_all(True):
        tag.attrs = {name: value for name, value in tag.attrs.items() if not name.startswith("hx-")}


def relink(page: BeautifulSoup, base: str, file: PurePosixPath, files: dict[str, PurePosixPath]) -> None:
    """Point each reference at its file. A link to what was not copied becomes plain text."""
    for reference in list(in_page(page, base)):
        if reference.tag is None or not reference.is_internal:
            continue
        if reference.url in files:
            address = posixpath.relpath(files[reference.url], file.parent)
            fragment = f"#{reference.fragment}" if reference.fragment else ""
            reference.tag[reference.attribute] = address + fragment
        elif {"prev", "next"} & set(reference.tag.get_attribute_list("rel")):
            # Without it, the part that is here would pass for the whole.
            which = "Later" if "next" in reference.tag.get_attribute_list("rel") else "Earlier"
            reference.tag.name, reference.tag.attrs = "span", {}
            reference.tag.string = f"{which} pages are not in this static copy."
        elif _is_only_a_control(reference, reference.tag):
            reference.tag.extract()
        else:
            reference.tag.name = "span"
            del reference.tag["href"]


def _is_only_a_control(reference: Reference, tag: Tag) -> bool:
    """Whether it would mean nothing as text."""
    is_button = "button" in tag.get_attribute_list("class")
    return reference.use != Use.LINK or is_button or tag.find_parent(["nav", "header"]) is not None


def forward(page: BeautifulSoup, file: PurePosixPath, target: PurePosixPath) -> None:
    """A static host sends no redirect, so the page asks the browser to go on."""
    assert page.head
    content = f"0; url={posixpath.relpath(target, file.parent)}"
    page.head.append(page.new_tag("meta", attrs={"http-equiv": "refresh", "content": content}))


def add_to_footer(page: BeautifulSoup, sentence: str) -> None:
    if footer := page.select_one("footer.site"):
        footer.append(sentence)
