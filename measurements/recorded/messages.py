"""Where results hold a backend's own words, and how those are shown.

Text is masked before it is stored. It is masked again when it is read, because earlier releases stored it as
it came, and a sample that a claim cites can never be changed.
"""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

from pydantic import BaseModel

from measurements.credential_search import credentials_in_environment
from measurements.masking import Mask
from measurements.samples import SAMPLE_FIELDS, Sample

T = TypeVar("T")
Masking = Callable[[str], str]

# Of samples, events, summaries and stored JSON alike. Names and digests are not here, and never change.
_MESSAGES = frozenset(
    {"error", "warm_up_error", "output", "command", "problem", "remedy", "reason", "detail", "cause", "text"}
    | {"version", "unsupported", "unsupported_metrics", "unsupported_tasks", "refusals", "problems"}
    | {"scenario_settings", "faults"}
)
_OF_A_SAMPLE = tuple(_MESSAGES.intersection(SAMPLE_FIELDS))
_SOCKET = re.compile(r"\bunix:/+[^\s'\"`(),;:]+|(?<![\w./@+-])/[\w./@+-]+\.sock(?:et)?\b")
# Pages repeat a few messages many times.
_REMEMBERED = 2000

_mask = Mask(credentials_in_environment(os.environ))


def hide_from_now(secrets: Iterable[str]) -> None:
    """In all that this process stores or shows. Until then, it hides the environment's credentials."""
    global _mask
    _mask = Mask(secrets)
    shown.cache_clear()


def without_secrets(text: str) -> str:
    return _mask(text) if text else text


@lru_cache(_REMEMBERED)
def shown(text: str) -> str:
    """A stored message as anybody may read it."""
    text = without_secrets(text)
    return _SOCKET.sub("(socket)", text) if ".sock" in text or "unix:" in text else text


def shown_sample(sample: Sample) -> Sample:
    return _masked_sample(sample, shown)


def _masked_sample(sample: Sample, mask: Masking) -> Sample:
    """There are millions, so only their messages are looked at."""
    texts = {name: text for name in _OF_A_SAMPLE if (text := getattr(sample, name))}
    changes = _changes(texts.items(), mask, is_message=True) if texts else None
    return replace(sample, **changes) if changes else sample


def masked_messages(value: T, mask: Masking = shown, name: str = "") -> T:
    """JSON, a dataclass or a pydantic model, with every message in it masked. `name` is its own."""
    return _masked(value, mask, name in _MESSAGES)  # type: ignore[no-any-return]


def _masked(value: Any, mask: Masking, is_message: bool) -> Any:
    """The same object if nothing in it changed."""
    if isinstance(value, str):
        return mask(value) if is_message else value
    if isinstance(value, Sample):
        return _masked_sample(value, mask)
    if isinstance(value, list | tuple):
        items = [_masked(each, mask, is_message) for each in value]
        return value if items == list(value) else type(value)(items)
    if isinstance(value, dict):
        changes = _changes(value.items(), mask, is_message)
        return value | changes if changes else value
    if isinstance(value, BaseModel):
        changes = _changes(vars(value).items(), mask, is_message)
        return value.model_copy(update=changes) if changes else value
    if names := getattr(value, "__dataclass_fields__", None):
        changes = _changes(((name, getattr(value, name)) for name in names), mask, is_message)
        return replace(value, **changes) if changes else value
    return value


def _changes(parts: Iterable[tuple[Any, Any]], mask: Masking, is_message: bool) -> dict[Any, Any]:
    return {
        name: safe
        for name, part in parts
        if part
        and not isinstance(part, (int, float))  # most parts, and a union takes twice as long to test
        and (safe := _masked(part, mask, is_message or name in _MESSAGES)) != part
    }
