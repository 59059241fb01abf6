"""Computes a claim's judgement, and stores it with the citations that protect its evidence."""

from collections.abc import Sequence

from django.db import transaction

from measurements.claims.citations import cite
from measurements.claims.controls import control_of_sum
from measurements.claims.evidence import claims_that_could_use, follow, rulings_in
from measurements.claims.models import Assessment, Claim, ClaimTest
from measurements.claims.models.evidence import JUDGEMENT_VERSION
from measurements.claims.rules import NO_VERDICT
from measurements.claims.verdicts import ClaimVerdict, Judgement, combine
from measurements.models import Run, Series

# A file may hold more runs than SQLite takes parameters.
RUNS_PER_QUERY = 5000


def judge(claim: Claim) -> tuple[Judgement, set[int]]:
    """The judgement as the evidence now stands, and the series that it rests on. Stores nothing."""
    tests = list(claim.tests.all())
    if not all(test.is_well_formed for test in tests):
        return Judgement(verdict=ClaimVerdict.INCONCLUSIVE, reason="One of its tests is malformed."), set()
    sums = [test for test in tests if test.kind == test.Kind.SUM]
    measured = [test for test in tests if test.reads_runs]
    judged = sum(not test.only_shows_a_figure for test in measured)
    runs = list(Run.objects.filter(pins__claim=claim).order_by("-created_at", "pk"))

    if runs:
        rulings = [ruling for run in runs for ruling in rulings_in(run, measured, pinned=True)]
    else:
        rulings = follow(claim, measured) if measured else []
    cited = {series for ruling in rulings for series in ruling.cited_series}
    # A pinned run that no test looks into is cited whole.
    whole = {run.pk for run in runs} - {ruling.run for ruling in rulings}
    cited.update(
        Series.objects.filter(participant__run__in=whole, unsupported="").values_list("pk", flat=True)
    )

    if wrong := [test for test in sums if not test.adds_up]:
        reason = f"The source disagrees with itself: {_arithmetic(wrong)}."
        return Judgement(verdict=ClaimVerdict.INCONCLUSIVE, reason=reason, findings=tuple(rulings)), cited
    if not all(ruling.is_figure_only for ruling in rulings):
        return combine(rulings, judged), cited
    if rulings:
        reason = f"No run fits its test yet. {NO_VERDICT}" if judged else NO_VERDICT
        return Judgement(verdict=ClaimVerdict.CITED, reason=reason, findings=tuple(rulings)), cited
    if runs and (judged or not tests):
        reason = (
            "The pinned runs have no results for its tests."
            if measured
            else "It has pinned runs, but no test."
        )
        return Judgement(verdict=ClaimVerdict.INCONCLUSIVE, reason=reason), cited
    return Judgement(verdict=ClaimVerdict.CITED, reason=_why_only_cited(tests, sums)), cited


def _why_only_cited(tests: Sequence[ClaimTest], sums: Sequence[ClaimTest]) -> str:
    if measured := [test for test in tests if test.reads_runs]:
        if all(test.only_shows_a_figure for test in measured):
            return "No run has a figure to show beside it yet."
        needs_the_system = not any(test.backend or test.has_baseline for test in measured)
        return "No run fits its test yet." + " It requires the real system." * needs_the_system
    if any(control_of_sum(test).result != "negative" for test in sums):
        return "The parts add up, but the control came out positive, so the sum shows nothing."
    if sums:
        return f"The parts add up: {_arithmetic(sums)}. That checks the source's arithmetic, not the system."
    if tests:
        return "It is shown beside published jobs, if there are any, with no verdict."
    return "We have no test for it."


def reassess(claim_id: int) -> None:
    with transaction.atomic():
        # Locked, so that of two runs that end together the later judgement is the one kept.
        claim = Claim.objects.select_for_update().filter(pk=claim_id).first()
        if claim is None:
            return
        if claim.status == Claim.Status.RETRACTED:
            claim.citations.all().delete()
            Assessment.objects.filter(claim=claim).delete()
            return
        judgement, cited = judge(claim)
        cite(claim, cited)
        stored = {"stored_judgement": judgement.model_dump(mode="json"), "version": JUDGEMENT_VERSION}
        Assessment.objects.update_or_create(claim=claim, defaults=stored)


def reassess_all() -> None:
    for claim_id in Claim.objects.values_list("pk", flat=True):
        reassess(claim_id)


def reassess_after(runs: Sequence[Run]) -> None:
    """Each claim once, however many of the runs it can use."""
    batches = (runs[start : start + RUNS_PER_QUERY] for start in range(0, len(runs), RUNS_PER_QUERY))
    for claim_id in sorted({claim_id for batch in batches for claim_id in claims_that_could_use(batch)}):
        reassess(claim_id)


def _arithmetic(sums: Sequence[ClaimTest]) -> str:
    return "; ".join(
        f"{' + '.join(f'{part:,}' for part in test.parts)} = {sum(test.parts):,}"
        + ("" if test.adds_up else f", not {test.value:,.15g}")
        for test in sums
    )
