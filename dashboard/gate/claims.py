"""The gate's checks of published claims: their sources, their evidence, and what was computed from it."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models
from pydantic import ValidationError as SchemaError

from dashboard.gate.faults import Fault, GateCheck
from measurements.claims.assessing import judge
from measurements.claims.controls import control_of_sum
from measurements.claims.digests import digest_of
from measurements.claims.guard import is_guarded
from measurements.claims.models import Claim, ClaimTest, Source
from measurements.claims.verdicts import POSITIVE, Judgement
from measurements.models import Run, Series

# numpy's last digits vary with its version and the CPU. Pages show three.
TOLERANCE = 1e-9
COUNTS = ("trials", "failed", "samples", "units")
# Rates follow from clock times, which `dumpdata` rounds, and no claim reads them.
_NOT_COMPARED = {"sandboxes_per_second"}
_REFRESH = "run `envtax claims refresh`"

_Found = Iterator[tuple[GateCheck, str]]


def check_claims() -> tuple[int, list[Fault]]:
    """How many claims were checked, and the faults."""
    claims = list(Claim.objects.published())
    examine = cache(_examine)  # several claims often cite one series
    faults = []
    for claim in claims:
        found = [*_wording(claim), *_pins(claim)]
        for series_id, digest in claim.citations.values_list("series_id", "digest"):
            found += examine(series_id, digest)
        faults += [Fault(check, claim.slug, message) for check, message in [*found, *_judgement(claim)]]
    if not is_guarded():
        faults.append(
            Fault(GateCheck.EVIDENCE, "database", "cited samples are unprotected; run `envtax migrate`")
        )
    return len(claims), faults


def _wording(claim: Claim) -> _Found:
    yield from ((GateCheck.CLAIM, fault) for fault in _malformed(claim))
    sources = list(claim.sources.all())
    if not any(source.role == Source.Role.CLAIM for source in sources):
        yield GateCheck.SOURCE, "no source makes this claim; add one in the admin"
    for source in sources:
        yield from ((GateCheck.SOURCE, f"source {source.title!r}: {fault}") for fault in _malformed(source))
    for test in claim.tests.all():
        if faults := _malformed(test):
            yield from ((GateCheck.CLAIM, f"a test is malformed: {fault}") for fault in faults)
        elif test.kind == ClaimTest.Kind.SUM and not test.adds_up:
            yield GateCheck.COUNT, f"the parts add up to {sum(test.parts)}, not {test.value:.15g}"
        elif test.kind == ClaimTest.Kind.SUM and (control := control_of_sum(test)).result != "negative":
            yield (
                GateCheck.CONTROL,
                f"the control of a sum is positive, so correct its parts. {control.sentence}",
            )


def _malformed(row: models.Model) -> list[str]:
    try:
        row.full_clean()
    except ValidationError as error:
        return [f"{name}: {' '.join(messages)}" for name, messages in error.message_dict.items()]
    return []


def _pins(claim: Claim) -> _Found:
    for run_id in claim.pins.values_list("run_id", flat=True):
        if not Run.objects.filter(pk=run_id).exists():
            yield GateCheck.EVIDENCE, f"pinned run {run_id.hex[:8]} is gone; remove the pin in the admin"


def _examine(series_id: int, digest: str) -> list[tuple[GateCheck, str]]:
    series = Series.objects.select_related("participant__run").filter(pk=series_id).first()
    if series is None:
        return [(GateCheck.EVIDENCE, f"cited series {series_id} is gone, or its run was deleted")]
    run = series.participant.run
    return [(check, f"run {run.short_id}, {series}: {fault}") for check, fault in _samples(series, digest)]


def _samples(series: Series, digest: str) -> _Found:
    if (status := series.participant.run.status) != Run.Status.FINISHED:
        yield GateCheck.EVIDENCE, f"the run is {status}, not finished"
    try:
        found = digest_of(series.read_samples())
        fresh = series.participant.summarize(series.case, series.read_samples()).shown()
    except KeyError as error:
        yield GateCheck.DIGEST, f"a sample has the unknown metric {error}"
        return
    if found != digest and not fresh.samples:
        yield GateCheck.EVIDENCE, "its samples are gone"
        return
    if found != digest:
        yield (
            GateCheck.DIGEST,
            f"its samples changed: their digest is {found[:19]}, but {digest[:19]} was cited",
        )
    try:
        stored = series.summary
    except SchemaError:
        stored = None
    if stored is None:
        yield GateCheck.FIGURE, "it has no readable summary"
        return
    summaries = [each.model_dump(mode="json", exclude=_NOT_COMPARED) for each in (stored, fresh)]
    yield from _first_of_each(_differences(("summary",), *summaries))


def _judgement(claim: Claim) -> _Found:
    try:
        stored = claim.assessment.judgement
    except (Claim.assessment.RelatedObjectDoesNotExist, SchemaError):
        yield GateCheck.VERDICT, f"no readable verdict is stored; {_REFRESH}"
        return
    try:
        fresh, cited = judge(claim)
    except SchemaError:
        yield GateCheck.VERDICT, "the verdict cannot be computed, because a run's stored data is damaged"
        return
    if stored.verdict != fresh.verdict:
        yield (
            GateCheck.VERDICT,
            f"the verdict is stored as {stored.verdict}, but the evidence gives {fresh.verdict}; {_REFRESH}",
        )
    yield from _controls(stored)
    figures = [each.model_dump(mode="json", exclude={"verdict"}) for each in (stored, fresh)]
    for check, fault in _first_of_each(_differences(("judgement",), *figures)):
        yield check, f"{fault}; {_REFRESH}"
    if uncited := cited - set(claim.citations.values_list("series_id", flat=True)):
        yield (
            GateCheck.EVIDENCE,
            f"it uses series {', '.join(map(str, sorted(uncited)))}, which no digest pins; {_REFRESH}",
        )


def _controls(stored: Judgement) -> _Found:
    """A control that failed is no fault, as long as the verdict was withheld."""
    for ruling in stored.findings:
        result = ruling.control.result if ruling.control else "missing"
        if ruling.verdict in POSITIVE and result != "negative":
            said = f"the test of {ruling.label} is stored as {ruling.verdict}"
            yield GateCheck.CONTROL, f"{said}, but its control is {result}; {_REFRESH}"


def _differences(path: tuple[str | int, ...], stored: Any, fresh: Any) -> _Found:
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for key in sorted(stored.keys() | fresh.keys()):
            yield from _differences((*path, key), stored.get(key), fresh.get(key))
    elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
        for place, pair in enumerate(zip(stored, fresh, strict=True)):
            yield from _differences((*path, place), *pair)
    elif (
        isinstance(stored, float)
        and isinstance(fresh, float)
        and math.isclose(stored, fresh, rel_tol=TOLERANCE)
    ):
        return
    elif stored != fresh:
        check = GateCheck.COUNT if path[-1] in COUNTS else GateCheck.FIGURE
        check = GateCheck.CONTROL if "control" in path else check
        name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)[1:]
        yield check, f"{name} is stored as {_brief(stored)}, but is {_brief(fresh)} when computed again"


def _brief(value: Any) -> str:
    return f"{len(value)} items" if isinstance(value, list | dict) else repr(value)


def _first_of_each(found: _Found) -> _Found:
    """One changed sample moves dozens of figures, and one of them is enough to name."""
    first: dict[GateCheck, str] = {}
    for check, message in found:
        first.setdefault(check, message)
    return iter(first.items())
