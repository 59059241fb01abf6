"""The case that a tax is taken from, and the cold share that goes with it."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from measurements.errors import InputError
from measurements.jobs.models import Job
from measurements.models.profile import NamedProfile
from measurements.samples import Case
from measurements.scenarios import LIFECYCLE_ROLLOUTS_BASIS
from measurements.selection.cases import CASE_FIELDS, NoSuchCase, Selection, warm_and_cold
from measurements.selection.results import Results
from measurements.tax import DEFAULT_PROFILE, Profile

AUTO = "auto"
"""In place of a scenario: the most lifelike that was measured."""


@dataclass(frozen=True)
class Workload:
    """A profile as the user gave it."""

    profile: Profile = DEFAULT_PROFILE
    sets_cold_share: bool = False
    """If not, a cold case makes every start cold, and a mix stands in for a profile with no cold starts."""

    @classmethod
    def named(cls, slug: str) -> "Workload":
        profiles = {each.slug: each for each in NamedProfile.objects.all()}
        if slug not in profiles:
            raise InputError(f"no profile is named {slug!r}; choose from {', '.join(profiles)}")
        return cls(profiles[slug].profile)

    @classmethod
    def of_job(cls, job: Job) -> "Workload":
        """What the job does not record keeps its default."""
        if not job.audit.profile:
            raise InputError(f"job {job.short_id} records no turns, so it gives no workload profile")
        return cls(DEFAULT_PROFILE.changed(**job.audit.profile))

    def changed(self, values: Mapping[str, float | None], spelled: Callable[[str], str] = str) -> "Workload":
        """By the values that are not None."""
        return Workload(self.profile.changed(spelled, **values), values.get("cold_share") is not None)

    def under(self, case: Case) -> Profile:
        if self.sets_cold_share:
            return self.profile
        share = 1 if case.cache == "cold" else self.profile.cold_share or case.cold_share
        return self.profile.changed(cold_share=share)


def choose_basis(
    results: Results,
    selection: Selection,
    workload: Workload,
    *,
    auto: bool = False,
    choose_case: Callable[[Results, Selection], Case] = Results.usual_case,
) -> Case:
    """With every start cold, the cold trials are the basis if there are any."""

    def choose(selection: Selection) -> Case:
        return (auto and auto_case(results, selection, workload.profile.cold_share)) or choose_case(
            results, selection
        )

    if selection.cache is None and workload.profile.cold_share == 1:
        with suppress(NoSuchCase):
            if (cold := choose(replace(selection, cache="cold"))) in results.measured_cases:
                return cold
    return choose(selection)


def bases_of(results: Results) -> list[Case]:
    """What a tax can rest on, the most lifelike first. A warm case stands for its cold twin too."""
    by_twins: dict[tuple[Case, Case], Case] = {}
    searches = [each.search.run.conditions.capacity_search for each in results.backends if each.search]
    tried = {attempt.case for search in searches if search for attempt in search.attempts}
    # Of a capacity search's windows, only the one that confirmed its answer.
    passed_over = tried - {search.held.case for search in searches if search and search.held}
    for case in results.measured_cases:
        if case.kind.tax_basis and case not in passed_over:
            by_twins.setdefault(warm_and_cold(case), case)
    return sorted(by_twins.values(), key=lambda case: (distance_from_training(case), case.cold_share))


def auto_case(results: Results, selection: Selection, cold_share: float = 0) -> Case | None:
    """The most lifelike in which the named backends can be compared, or else that any backend has."""
    cases = bases_of(results)
    if cold_share < 1 and not (selection.scenario or selection.variant):
        # Rollouts that all start cold say nothing about warm starts.
        cases = [case for case in cases if case.cold_share < 1] or cases
    if cold_share:  # leaving cold starts out would be a larger error than leaving out contention
        cases = [case for case in cases if _has_cold_trials(results, case)] or cases
        cases.sort(key=lambda case: (distance_from_training(case), abs(case.cold_share - cold_share)))
    if selection.cache == "cold":
        cases = [cold for _, cold in map(warm_and_cold, cases) if cold in results.measured_cases]
    for field in CASE_FIELDS:
        cases = [case for case in cases if getattr(selection, field) in (None, getattr(case, field))]
    cases = results.shared(cases)
    comparable = (case for case in cases if not (results.names and results.differences(case)))
    return next(comparable, cases[0] if cases else None)


def basis_with_cold(results: Results) -> Case | None:
    """The most lifelike that has cold trials, or where none has, the most lifelike."""
    return auto_case(results, Selection(), cold_share=0.5)


def _has_cold_trials(results: Results, case: Case) -> bool:
    if not case.cold_share:
        return warm_and_cold(case)[1] in results.measured_cases
    return any(each.summary.part("cold").trials for each in results.of(case) if each.summary)


def distance_from_training(case: Case) -> float:
    if case.lifecycle_only:
        return LIFECYCLE_ROLLOUTS_BASIS
    return case.kind.tax_basis or math.inf
