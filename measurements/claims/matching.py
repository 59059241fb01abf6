"""Why no run measured here could ever match a well-formed test.

This is asked when a curator saves a test. A stored test stays valid if its backend is deleted later.
"""

import difflib
from collections.abc import Iterator

from measurements.claims.models import ClaimTest
from measurements.models import Backend, Participant
from measurements.samples import METRICS, PART_OF, Case
from measurements.scenarios import KINDS, Load, ScenarioKind

_Faults = Iterator[tuple[str, str]]


def why_it_cannot_match(test: ClaimTest) -> dict[str, str]:
    """By field."""
    if not test.reads_runs:
        return {}
    kind = KINDS[test.scenario]
    return dict([*_backends(test), *_measure(test, kind), *_case(test, kind), *_baseline(test)])


def _backends(test: ClaimTest) -> _Faults:
    measured = Participant.objects.order_by().values_list("name", flat=True).distinct()
    known = {*Backend.objects.values_list("name", flat=True), *measured}
    for field in ("backend", "baseline"):
        if (name := getattr(test, field)) in ("", *known):
            continue
        close = difflib.get_close_matches(name.lower(), known, n=1)
        advice = f"Did you mean {close[0]}?" if close else "Check the name, or add the backend first."
        yield field, f"No backend or result is named “{name}”. {advice}"


def _measure(test: ClaimTest, kind: ScenarioKind) -> _Faults:
    metric = "publish" if test.measure == "bytes_published" else PART_OF.get(test.measure, test.measure)
    if metric in METRICS and metric not in kind.timed:
        others = ", ".join(name for name, other in KINDS.items() if metric in other.timed)
        yield "measure", f"The {kind.name} scenario never measures {metric}. These do: {others}."
    if test.measure == "batch" and not Case.named(kind.name, variant=test.variant).synchronous:
        yield "measure", "Only the rollouts scenario with a synchronous variant has batches."


def _case(test: ClaimTest, kind: ScenarioKind) -> _Faults:
    only_cache = kind.cache or "warm"
    for field in ("cache", "baseline_cache"):
        if not kind.has_both_caches and getattr(test, field) not in ("", only_cache):
            yield field, f"The {kind.name} scenario has only a {only_cache} cache."
    if not kind.has_concurrency and test.concurrency not in (None, 1):
        yield "concurrency", f"The {kind.name} scenario has no concurrency to choose. Leave this blank."
    for field in ("variant", "baseline_variant"):
        if (variant := getattr(test, field)) and (advice := _advice_on_variant(variant, kind)):
            yield field, f"The {kind.name} scenario has no variant “{variant}”. {advice}"


def _advice_on_variant(variant: str, kind: ScenarioKind) -> str:
    """Blank if a run would write it so."""
    if not Case.named(kind.name, variant=variant).label:
        return ""
    if kind.load is Load.RATE:
        return "Write a rate like 2/s or 0.5/s."
    if kind.load is Load.IN_FLIGHT:
        example = Case(kind.name, synchronous=True, cold_share=1)
        return f"Write it as a run does, such as “{example.variant}”."
    return f"Choose {' or '.join(kind.modes)}." if kind.modes else "Leave this blank."


def _baseline(test: ClaimTest) -> _Faults:
    pairs = (
        (test.baseline, test.backend),
        (test.baseline_cache, test.cache),
        (test.baseline_variant, test.variant),
    )
    if test.has_baseline and all(theirs in ("", ours) for theirs, ours in pairs):
        yield "baseline", "The baseline must differ from the backend in its name, cache or variant."
