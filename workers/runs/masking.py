"""The secrets of this installation, and their removal from whatever a backend says."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar
from urllib.parse import parse_qs, unquote, urlsplit

from django.conf import settings

from measurements.masking import Mask
from measurements.samples import Sample
from workers.host.own_settings import setting
from workers.probes import events
from workers.probes.crew import WindowDone

T = TypeVar("T")

# Where a sample or an event can hold a backend's own words.
_TEXT_FIELDS = (
    "error",
    "warm_up_error",
    "output",
    "command",
    "problem",
    "remedy",
    "reason",
    "detail",
    "cause",
    "text",
)


def mask_with(backend_secrets: Iterable[str] = ()) -> Mask:
    """A backend that shares this host can read our files, so withholding our settings is not enough."""
    return Mask([*_own_secrets(), *backend_secrets])


def _own_secrets() -> Iterator[str]:
    yield from (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)
    yield from map(setting, ("ENVTAX_TOKEN", "PGPASSWORD"))
    for name in ("DATABASE_URL", "CELERY_BROKER_URL"):
        url = urlsplit(setting(name))
        yield from (url.password or "", unquote(url.password or ""), *parse_qs(url.query).get("password", ()))


def masked(event: events.Event, mask: Mask) -> events.Event:
    match event:
        case events.RoundDone(samples=samples):
            return replace(event, samples={key: _samples(each, mask) for key, each in samples.items()})
        case events.SamplesTaken(samples=samples):
            return replace(event, samples=_samples(samples, mask))
        case events.BackendKnown(facts=facts):
            reasons = {
                name: _values(getattr(facts, name), mask) for name in ("refusals", "unsupported_tasks")
            }
            said = {"version": mask(facts.version), **reasons}
            return replace(event, facts=facts.model_copy(update=said))
        case events.NotSupported(metrics=metrics):
            return replace(masked_fields(event, mask), metrics=_values(metrics, mask))
        case events.Swept(faults):
            return events.Swept(_values(faults, mask))
    return masked_fields(event, mask)


def masked_question(question: events.Question, mask: Mask) -> events.Question:
    if isinstance(question, WindowDone):
        return replace(question, failures=[masked_fields(each, mask) for each in question.failures])
    return question


def masked_fields(record: T, mask: Mask) -> T:
    texts = {name: text for name in _TEXT_FIELDS if (text := getattr(record, name, ""))}
    changed = {name: safe for name, text in texts.items() if (safe := mask(text)) != text}
    return replace(record, **changed) if changed else record  # type: ignore[type-var]


def _samples(samples: list[Sample], mask: Mask) -> list[Sample]:
    return [masked_fields(sample, mask) for sample in samples]


def _values(texts: dict[str, str], mask: Mask) -> dict[str, str]:
    return {key: mask(text) for key, text in texts.items()}
