"""Which runs, backends and series a claim's tests are applied to."""

from collections.abc import Iterator, Sequence

from django.db.models import Exists, OuterRef, Q

from measurements.claims.models import Claim, ClaimTest, Pin
from measurements.claims.readings import Observation, observe
from measurements.claims.rules import find
from measurements.claims.verdicts import Finding, Standing
from measurements.models import Run, Series
from measurements.samples import Family, Origin

# Bounds the work when a run ends. The run already cited is always weighed too, so it is never crowded out.
MOST_RUNS_WEIGHED = 20
# It exists to give a first answer fast, with the fewest trials that have an interval.
LEAST_SUITE = "quick"


def findings_in(run: Run, tests: Sequence[ClaimTest], pinned: bool) -> list[Finding]:
    return [finding for place, test in enumerate(tests) for finding in _findings(run, test, place, pinned)]


def follow(claim: Claim, tests: Sequence[ClaimTest]) -> list[Finding]:
    """The findings of the newest run among those best able to decide. What they decide plays no part."""
    best: list[Finding] = []
    best_rank = None
    for run in _candidates(claim, tests):
        if best_rank and _rank(run, [_ceiling(run, best, tests)] * len(tests)) <= best_rank:
            continue
        findings = findings_in(run, tests, pinned=False)
        standings = [
            max((each.standing for each in findings if each.test == place), default=-1)
            for place in range(len(tests))
        ]
        if findings and (best_rank is None or _rank(run, standings) > best_rank):
            best, best_rank = findings, _rank(run, standings)
    return best


def _rank(run: Run, standings: Sequence[int]) -> tuple[int, int, bool]:
    return max(standings), sum(standings), run.conditions.suite != LEAST_SUITE


def _ceiling(run: Run, best: Sequence[Finding], tests: Sequence[ClaimTest]) -> Standing:
    """The most that a run could reach, known without reading it. A named reference backend stays one."""
    if run.origin != Origin.MEASURED:
        return Standing.SECOND_HAND
    is_named = all(test.backend for test in tests)
    is_mechanism = any(each.standing == Standing.MECHANISM for each in best)
    return Standing.MECHANISM if is_named and is_mechanism else Standing.SYSTEM


def claims_that_could_use(runs: Sequence[Run]) -> set[int]:
    """A loose, cheap filter: an import may end hundreds of runs that bear on nothing."""
    held = Series.objects.filter(participant__run__in=runs, scenario=OuterRef("scenario"))
    by_name = Exists(held.filter(participant__name=OuterRef("backend")))
    by_system = Q(Exists(held.filter(participant__system__iexact=OuterRef("claim__system"))), backend="")
    tests = ClaimTest.objects.filter(by_name | by_system)
    pins = Pin.objects.filter(run__in=runs)
    return {*tests.values_list("claim", flat=True), *pins.values_list("claim", flat=True)}


def _candidates(claim: Claim, tests: Sequence[ClaimTest]) -> list[Run]:
    """Newest first."""
    of_run = Series.objects.filter(participant__run=OuterRef("pk"))
    fitting, attested = Q(pk__in=[]), Exists(of_run.filter(participant__attested=True))
    for test in tests:
        fits = Q(Exists(of_run.filter(_subjects(test, pinned=False))))
        if test.baseline:
            fits &= Q(Exists(of_run.filter(participant__name=test.baseline, scenario=test.scenario)))
        fitting |= fits
    runs = Run.objects.filter(fitting, status=Run.Status.FINISHED, pruned_at=None).order_by(
        "-created_at", "pk"
    )
    measured = runs.filter(origin=Origin.MEASURED)
    pools = (
        runs,
        measured,
        measured.filter(attested),
        measured.exclude(recorded_conditions__suite=LEAST_SUITE),
        runs.filter(pk__in=claim.citations.values("series__participant__run")),
    )
    found = {run.pk: run for pool in pools for run in pool[:MOST_RUNS_WEIGHED]}
    return sorted(found.values(), key=lambda run: (run.measured_at, run.pk), reverse=True)


def _subjects(test: ClaimTest, pinned: bool) -> Q:
    chosen = Q(scenario=test.scenario, cache=test.cache, variant=test.variant, unsupported="")
    if test.concurrency:
        chosen &= Q(concurrency=test.concurrency)
    if test.backend:
        return chosen & Q(participant__name=test.backend)
    chosen &= Q(participant__system__iexact=test.claim.system)
    if not pinned and not test.has_baseline:
        # Without a baseline a reference backend can say nothing, so it would only invite a false comparison.
        chosen &= ~Q(participant__family=Family.REFERENCE)
    return chosen


def _findings(run: Run, test: ClaimTest, place: int, pinned: bool) -> Iterator[Finding]:
    of_run = Series.objects.filter(participant__run=run).select_related("participant__run")
    found = set()
    for series in of_run.filter(_subjects(test, pinned)).order_by("participant", "-concurrency"):
        if series.participant_id in found or (subject := observe(test, series)) is None:
            continue
        baseline = _baseline(test, series) if test.has_baseline else None
        needs_baseline = test.kind == test.Kind.RATIO or series.participant.family == Family.REFERENCE
        if test.has_baseline and needs_baseline and baseline is None:
            continue
        found.add(series.participant_id)
        yield find(test, place, subject, baseline)


def _baseline(test: ClaimTest, subject: Series) -> Observation | None:
    series = Series.objects.select_related("participant__run").filter(
        participant__run=subject.participant.run_id,
        participant__name=test.baseline or subject.participant.name,
        scenario=subject.scenario,
        cache=test.baseline_cache or subject.cache,
        concurrency=subject.concurrency,
        variant=test.baseline_variant or subject.variant,
    )
    found = series.exclude(pk=subject.pk).first()
    return observe(test, found) if found else None
