"""Every address that a page or a stylesheet refers to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from urllib.parse import urldefrag, urljoin, urlsplit

from bs4 import BeautifulSoup, Tag


class Use(Enum):
    LINK = auto()
    """A visitor may follow it."""
    ASSET = auto()
    """The browser fetches it to render the page."""
    ACTION = auto()
    """A form or htmx sends a request to it."""


@dataclass(frozen=True, slots=True)
class Reference:
    use: Use
    url: str
    """Without its fragment. On this site it starts at the root."""
    fragment: str = ""
    tag: Tag | None = None
    attribute: str = ""

    @property
    def is_internal(self) -> bool:
        return self.url.startswith("/") and not self.url.startswith("//")

    @property
    def is_on_another_host(self) -> bool:
        return bool(urlsplit(self.url).netloc)


_USES = {
    "href": Use.ASSET,  # but a link on <a>
    "src": Use.ASSET,
    "poster": Use.ASSET,
    "data": Use.ASSET,
    "action": Use.ACTION,
    "formaction": Use.ACTION,
    "hx-get": Use.ACTION,
    "hx-post": Use.ACTION,
}
_IN_CSS = re.compile(r"""(?:url\(\s*["']?|@import\s+["'])([^"')\s]+)""", re.IGNORECASE)


def in_page(page: BeautifulSoup, base: str) -> Iterator[Reference]:
    for tag in page.find_all(True):
        for attribute in tag.attrs:
            value = str(tag[attribute])
            if attribute in _USES:
                use = Use.LINK if tag.name in ("a", "area") else _USES[attribute]
                yield Reference(use, *urldefrag(urljoin(base, value.strip())), tag, attribute)
            elif attribute == "srcset":
                for candidate in filter(str.strip, value.split(",")):
                    yield Reference(Use.ASSET, urljoin(base, candidate.split()[0]))
            elif attribute == "style":
                yield from in_stylesheet(value, base)
        if tag.name == "style":
            yield from in_stylesheet(tag.string or "", base)


def in_stylesheet(text: str, base: str) -> Iterator[Reference]:
    for address in _IN_CSS.findall(text):
        yield Reference(Use.ASSET, urldefrag(urljoin(base, address)).url)


def anchors_of(page: BeautifulSoup) -> set[str]:
    return {str(tag["id"]) for tag in page.find_all(id=True)}
