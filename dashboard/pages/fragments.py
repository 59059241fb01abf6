"""The costly part of a page is rendered once for each version of its results."""

from collections.abc import Callable
from typing import Any

from django.core.cache import cache
from django.template.loader import render_to_string
from django.utils.safestring import mark_safe

KEPT_SECONDS = 3600  # a version never goes stale, so this only frees memory


def fragment(template: str, version: str, make_context: Callable[[], dict[str, Any]]) -> str:
    """The template sees no request, so nothing of one visitor's can reach another."""
    html = cache.get_or_set(
        f"{template}:{version}", lambda: render_to_string(template, make_context()), KEPT_SECONDS
    )
    return mark_safe(str(html))
