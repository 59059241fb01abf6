"""Which runs, backends and series a claim's tests are applied to."""

from collections.abc import Iterator, Sequence

from django.db.models import Exists, OuterRef, Q

from measurements.claims.models import Claim, ClaimTest, Pin
from measurements.claims.readings import Observation, observe
from measurements.claims.rules import needs_baseline, ruling_on
from measurements.claims.verdicts import Ruling, Standing
from measurements.models import Run, Series
from measurements.samples import Family, Origin
from measurements.statistics.ranking import fails_too_often

# Bounds the work when a run ends. The run already cited is always weighed too, so it is never crowded out.
MOST_RUNS_WEIGHED = 20
# It exists to give a first answer fast, with the fewest trials that have an interval.
LEAST_SUITE = "quick"
_FIGURE_WITH_INTERVAL = Standing.NOTHING + 1


def rulings_in(run: Run, tests: Sequence[ClaimTest], pinned: bool) -> list[Ruling]:
    return [ruling for place, test in enumerate(tests) for ruling in _rulings(run, test, place, pinned)]


def follow(claim: Claim, tests: Sequence[ClaimTest]) -> list[Ruling]:
    """The rulings of the newest run among those best able to decide. What they decide plays no part."""
    best: list[Ruling] = []
    best_rank = None
    for run in _candidates(claim, tests):
        if best_rank and _rank(run, tests, [_ceiling(run, best, tests, each) for each in tests]) <= best_rank:
            continue
        rulings = rulings_in(run, tests, pinned=False)
        weights = [
            max((_weight(each) for each in rulings if each.test == place), default=-1)
            for place in range(len(tests))
        ]
        if rulings and (best_rank is None or _rank(run, tests, weights) > best_rank):
            best, best_rank = rulings, _rank(run, tests, weights)
    return best


def _weight(ruling: Ruling) -> int:
    """A figure that gives no verdict is better with an interval than without."""
    if ruling.is_figure_only and ruling.standing == Standing.NOTHING and ruling.ours.high is not None:
        return _FIGURE_WITH_INTERVAL
    return ruling.standing


def _rank(run: Run, tests: Sequence[ClaimTest], weights: Sequence[int]) -> tuple[int, int, int, bool]:
    """The tests that give a verdict count first."""
    judged = [weight for test, weight in zip(tests, weights, strict=True) if not test.only_shows_a_figure]
    return max(judged, default=0), sum(judged), sum(weights), run.conditions.suite != LEAST_SUITE


def _ceiling(run: Run, best: Sequence[Ruling], tests: Sequence[ClaimTest], test: ClaimTest) -> int:
    """The most that a run could weigh, known without reading it. A named reference backend stays one."""
    if run.origin != Origin.MEASURED:
        return Standing.SECOND_HAND
    if test.only_shows_a_figure:
        return _FIGURE_WITH_INTERVAL
    is_named = all(each.backend for each in tests)
    is_mechanism = any(each.standing == Standing.MECHANISM for each in best)
    return Standing.MECHANISM if is_named and is_mechanism else Standing.SYSTEM


def claims_that_could_use(runs: Sequence[Run]) -> set[int]:
    """A loose, cheap filter: an import may end hundreds of runs that no claim can use."""
    held = Series.objects.filter(participant__run__in=runs, scenario=OuterRef("scenario"))
    by_name = Exists(held.filter(participant__name=OuterRef("backend")))
    by_system = Q(Exists(held.filter(participant__system__iexact=OuterRef("claim__system"))), backend="")
    by_family = Q(Exists(held.filter(participant__family=Family.REAL)), kind=ClaimTest.Kind.SPREAD)
    tests = ClaimTest.objects.filter(by_name | by_system | by_family)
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
    if test.kind == test.Kind.SPREAD:
        return chosen & Q(participant__family=Family.REAL)
    if test.backend:
        return chosen & Q(participant__name=test.backend)
    chosen &= Q(participant__system__iexact=test.claim.system)
    if not pinned and not test.has_baseline:
        # Without a baseline a reference backend can say nothing, so it would only invite a false comparison.
        chosen &= ~Q(participant__family=Family.REFERENCE)
    return chosen


def _rulings(run: Run, test: ClaimTest, place: int, pinned: bool) -> Iterator[Ruling]:
    of_run = Series.objects.filter(participant__run=run).select_related("participant__run")
    subjects = of_run.filter(_subjects(test, pinned)).order_by("participant", "-concurrency")
    if test.kind == test.Kind.SPREAD:
        yield from _spread(test, place, list(subjects))
        return
    found = set()
    for series in subjects:
        if series.participant_id in found or (subject := observe(test, series)) is None:
            continue
        baseline = _baseline(test, series) if test.has_baseline else None
        if test.has_baseline and needs_baseline(test, subject) and baseline is None:
            continue
        found.add(series.participant_id)
        yield ruling_on(test, place, subject, baseline)


def _spread(test: ClaimTest, place: int, candidates: Sequence[Series]) -> Iterator[Ruling]:
    """The slowest over the fastest, at the highest load, among those that rarely failed."""
    load = max((series.concurrency for series in candidates), default=0)
    seen = (observe(test, series) for series in candidates if series.concurrency == load)
    usable = [
        each for each in seen if each and each.reading.amount.value and not fails_too_often(each.summary)
    ]
    if len(usable) > 1:
        fastest, *_, slowest = sorted(usable, key=lambda each: each.reading.amount.value or 0)
        ruling = ruling_on(test, place, fastest, slowest)
        yield ruling.model_copy(
            update={"label": f"{ruling.label}, fastest and slowest of {len(usable)} real backends"}
        )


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
