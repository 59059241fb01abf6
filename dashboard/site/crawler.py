"""Walks the site as an anonymous visitor, inside this process and with no network."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from http import HTTPStatus
from mimetypes import guess_type
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from bs4 import BeautifulSoup
from django.conf import settings
from django.contrib.staticfiles import finders
from django.core.exceptions import SuspiciousFileOperation
from django.test import Client, override_settings
from django.urls import Resolver404, ResolverMatch, resolve, reverse

from dashboard.site.references import Reference, Use, in_page, in_stylesheet
from measurements.claims.addresses import former_slugs
from measurements.claims.models import Claim

MOST_REDIRECTS = 5  # the site itself never needs more than two
# These do something on a server, so there is nothing below them to read.
LIVE_PATHS = ("/admin/", "/api/", "/submit/", "/import/", "/sign-in/")
# However many there are, these pages and all that they link to are visited.
UNLIMITED = ("claims", "claim")


@dataclass(slots=True)
class Resource:
    url: str
    """As it was linked to."""
    final_url: str
    """After redirects."""
    status: int
    media_type: str = ""
    chunks: Iterable[bytes] = ()
    """A download is produced only as far as this is read."""
    page: BeautifulSoup | None = None
    references: list[Reference] = field(default_factory=list)

    @property
    def has_content(self) -> bool:
        """A retracted claim answers 410, with a page that gives the reason."""
        is_retraction = self.status == HTTPStatus.GONE and _route_name(self.final_url) == "claim"
        return self.status == HTTPStatus.OK or is_retraction


def crawl(per_kind: int, trim: Callable[[BeautifulSoup], None] | None = None) -> Iterator[Resource]:
    """Breadth first, so that the pages nearest the front come first.

    Selections and trials have no end, so each route gets `per_kind` addresses with a query and as many
    without. `trim` may take things out of a page before its references are read.
    """
    queue = deque(["/", reverse("claims"), *_unlisted_claims()])
    queued, taken = set(queue), Counter[tuple[str, bool]]()
    client = Client(raise_request_exception=False)
    while queue:
        resource = _fetch(client, queue.popleft())
        if resource.has_content and not is_live(resource.final_url):
            _read(resource, trim)
        is_unlimited = _route_name(resource.url) in UNLIMITED
        for reference in resource.references:
            url = reference.url
            if url in queued or not reference.is_internal or reference.use == Use.ACTION:
                continue
            if reference.use == Use.LINK and (is_live(url) or not is_unlimited):
                kind = (_route_name(url), "?" in url)
                taken[kind] += 1
                if taken[kind] > per_kind:
                    continue
            queued.add(url)
            queue.append(url)
        yield resource


def _unlisted_claims() -> list[str]:
    """No page of ours links to these addresses, but other people's pages may."""
    slugs = [*Claim.objects.retracted().values_list("slug", flat=True), *former_slugs()]
    return [reverse("claim", args=[slug]) for slug in slugs]


def is_live(url: str) -> bool:
    return url.startswith(LIVE_PATHS)


def route_of(url: str) -> ResolverMatch | None:
    try:
        return resolve(unquote(urlsplit(url).path))
    except Resolver404:
        return None


def _route_name(url: str) -> str:
    route = route_of(url)
    return route.view_name if route else ""


def _fetch(client: Client, url: str) -> Resource:
    if url.startswith(settings.STATIC_URL):
        return _static_file(url)
    final_url = url
    with override_settings(ALLOWED_HOSTS=["testserver"], SECURE_SSL_REDIRECT=False):
        for _ in range(MOST_REDIRECTS):
            response = client.get(final_url)
            target = Reference(Use.LINK, urljoin(final_url, response.get("Location", "")))
            if "Location" not in response or not target.is_internal:
                break
            final_url = target.url
    chunks = response.streaming_content if response.streaming else [response.content]  # type: ignore[attr-defined]
    media_type = response.get("Content-Type", "").partition(";")[0]
    return Resource(url, final_url, response.status_code, media_type, chunks)


def _static_file(url: str) -> Resource:
    name = unquote(urlsplit(url).path).removeprefix(settings.STATIC_URL)
    try:
        found = finders.find(name)
    except SuspiciousFileOperation:
        found = None
    if not found or not Path(found).is_file():
        return Resource(url, url, 404)
    return Resource(url, url, 200, guess_type(name)[0] or "", [Path(found).read_bytes()])


def _read(resource: Resource, trim: Callable[[BeautifulSoup], None] | None) -> None:
    if resource.media_type not in ("text/html", "text/css"):
        return
    content = b"".join(resource.chunks)
    resource.chunks = [content]
    if resource.media_type == "text/css":
        resource.references = list(in_stylesheet(content.decode(), resource.final_url))
        return
    resource.page = BeautifulSoup(content.decode(), "html.parser")
    if trim:
        trim(resource.page)
    resource.references = list(in_page(resource.page, resource.final_url))
