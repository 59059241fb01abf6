"""The gate's checks of served pages: links, anchors, and other hosts."""

from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

from dashboard.gate.faults import Fault, GateCheck
from dashboard.site.crawler import crawl, route_of
from dashboard.site.references import Reference, Use, anchors_of

# Pages of one kind share a template, so a few of each find what all of them would.
PAGES_PER_KIND = 10


def check_pages(per_kind: int = PAGES_PER_KIND) -> tuple[int, list[Fault]]:
    """How many addresses were fetched, and the faults."""
    statuses: dict[str, int] = {}
    anchors: dict[str, set[str]] = {}
    first_seen_on: dict[Reference, str] = {Reference(Use.LINK, "/"): "/"}
    for resource in crawl(per_kind):
        statuses[resource.url] = 200 if resource.has_content else resource.status
        if resource.page is not None:
            anchors[resource.url] = anchors[resource.final_url] = anchors_of(resource.page)
        for reference in resource.references:
            first_seen_on.setdefault(replace(reference, tag=None, attribute=""), resource.url)
    faults = [
        Fault(check, page, message)
        for reference, page in first_seen_on.items()
        for check, message in _faults_of(reference, statuses, anchors)
    ]
    return len(statuses), faults


def _faults_of(
    reference: Reference, statuses: dict[str, int], anchors: dict[str, set[str]]
) -> Iterator[tuple[GateCheck, str]]:
    url, fragment = reference.url, unquote(reference.fragment)
    if not reference.is_internal:
        if reference.is_on_another_host and reference.use != Use.LINK:
            yield GateCheck.HOST, f"it loads {url} from another host"
    elif url not in statuses:
        if route_of(url) is None:
            yield GateCheck.LINK, f"{url} matches no route"
    elif statuses[url] != 200:
        yield GateCheck.LINK, f"{url} answered {statuses[url]}"
    elif fragment and url in anchors and fragment not in anchors[url]:
        yield GateCheck.ANCHOR, f"{url} has no #{fragment}"
