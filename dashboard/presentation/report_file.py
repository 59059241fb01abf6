"""A report to send to someone else: one HTML file that needs no network, no server and no script."""

from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup
from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils import timezone

STYLESHEETS = ("envtax", "pages", "tax", "plan", "report")


def report_file(template: str, context: dict[str, Any], toolbar: dict[str, str] | None) -> str:
    """`toolbar` has the links of a report that the site shows."""
    shared = {
        "style": "\n".join(map(_stylesheet, STYLESHEETS)),
        "made_at": timezone.now(),
        "toolbar": toolbar,
    }
    page = BeautifulSoup(render_to_string(template, context | shared), "html.parser")
    # The site's own tables link to its pages, which the reader of a file may not be able to reach.
    for link in page.select("main a"):
        link.name = "span"
        del link["href"]
    return str(page)


def _stylesheet(name: str) -> str:
    return Path(str(finders.find(f"envtax/{name}.css"))).read_text(encoding="utf-8")
