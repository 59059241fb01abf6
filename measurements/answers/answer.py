"""What each backend would cost an assumed workload, and what that means for the backend in use."""

from functools import cached_property
from typing import NamedTuple

from measurements.answers.job_workload import with_recorded_work
from measurements.answers.question import Question
from measurements.answers.recommendation import Recommendation
from measurements.answers.sweeps import Sweep, by_cold_share, by_rollouts, by_spread
from measurements.jobs.models import Job
from measurements.models import Run
from measurements.samples import CACHES
from measurements.selection.basis import choose_basis, closest_to_training
from measurements.selection.board import pin_of
from measurements.selection.cases import Selection, warm_and_cold
from measurements.selection.hosts import HostsNeeded, hosts_needed
from measurements.selection.results import Results
from measurements.selection.switches import job_backend
from measurements.selection.taxes import Taxed, Taxes, costliest, real_sandboxes
from measurements.tax.profile import Profile
from measurements.tax.savings import Saving, sandboxes_needed


class Sandboxes(NamedTuple):
    """In flight, to finish the rollouts per minute."""

    needed: int
    saved: int


class Answer:
    """Making one chooses the case and loads its summaries. All that is slow waits until it is read."""

    def __init__(
        self,
        question: Question,
        results: Results,
        start: Profile,
        job: Job | None = None,
        taxes: Taxes | None = None,
    ) -> None:
        self.question, self.results, self.start, self.job = question, results, start, job
        self.fleet, self.per_minute = question.fleet, question.per_minute
        self.in_use = question.current or (job_backend(job) if job else "")
        self.taxes = taxes or self._chosen_taxes()
        self.case, self.profile = self.taxes.case, self.taxes.asked

    def _chosen_taxes(self) -> Taxes:
        results, question = self.results, self.question
        case, profile = choose_basis(results, question.selection, self.start, question.workload, self.in_use)
        if self.job:
            profile = with_recorded_work(profile, self.job.audit, results, case, self.in_use)
        return Taxes(results, case, profile)

    @cached_property
    def halves(self) -> dict[str, "Answer"]:
        """The answers with a cold share of 0 and of 1, by cache, as far as each was measured."""
        halves = {}
        for share, cache in enumerate(CACHES):
            half = Answer(self.question.changed(cold_share=share), self.results, self.start, self.job)
            if warm_and_cold(half.case)[share] in self.results.measured_cases:
                halves[cache] = half
        return halves

    @cached_property
    def rest(self) -> "Answer | None":
        """The lifecycle's answer for the backends that ran no real commands, where others did."""
        rest = self.taxes.of_the_rest
        return Answer(Question(), self.results, self.start, taxes=rest) if rest else None

    @cached_property
    def runs(self) -> list[Run]:
        """That the taxes are from, newest first."""
        results = [each.result for each in self.taxes.taxed] or self.taxes.shown
        return sorted({each.run for each in results}, key=lambda run: (run.measured_at, run.pk), reverse=True)

    @property
    def board(self) -> str | None:
        return pin_of(self.results) if self.results.is_board else None

    def version(self, *halves: "Answer") -> str:
        """It changes whenever anything in the answer or in these halves does, so it can key a cache."""
        tables = [self.taxes, self._with_cold, *(half.taxes for half in halves)]
        # Finding the rest loads their summaries, which then count in the results' version.
        cases = [each.case for taxes in tables for each in taxes.with_rest()]
        return self.results.version(cases, self.question, self.start, self.job and self.job.pk, self.profile)

    @cached_property
    def current(self) -> Taxed | None:
        """The backend in use: the one named, or the job's, or with no job the costliest real system."""
        if not (self.is_assumed and self.taxes.taxed):
            return self.taxes.named(self.in_use)
        ranked = self.taxes.groups[0]
        return costliest(real_sandboxes(ranked) or ranked)

    @property
    def is_assumed(self) -> bool:
        """Nothing said that `current` is the user's."""
        return not (self.question.current or self.job)

    @property
    def why_no_current(self) -> str:
        if self.current:
            return ""
        for result, reason in self.taxes.untaxed.items():
            if result.name == self.in_use:
                return f"{result.name} has no tax in {self.case}: {reason}"
        if self.job and self.taxes.taxed:
            named = f"the job’s backend, {self.in_use}, was not measured here"
            return named if self.in_use else "the job’s log does not say which backend is in use"
        return f"no backend has a successful trial in {self.case}"

    @cached_property
    def recommendation(self) -> Recommendation | None:
        return Recommendation(self.taxes, self.current, self.fleet) if self.current else None

    @cached_property
    def savings(self) -> dict[Taxed, Saving]:
        """Of each backend that can be compared with the one in use. Empty without GPUs."""
        if not ((advice := self.recommendation) and self.fleet):
            return {}
        peers = self.taxes.comparable_with(advice.current)
        return {each: worth for each in peers if (worth := advice.saving_between(advice.current, each))}

    @cached_property
    def sandboxes(self) -> dict[Taxed, Sandboxes]:
        """Likewise. Empty unless training is asynchronous and its rate was given."""
        if not self.current or self.per_minute is None or self.profile.rollouts > 1:
            return {}
        peers = self.taxes.comparable_with(self.current)
        needed = {each: sandboxes_needed(each.tax, self.per_minute) for each in peers}
        return {each: Sandboxes(count, needed[self.current] - count) for each, count in needed.items()}

    @cached_property
    def needs(self) -> dict[Taxed, HostsNeeded]:
        return hosts_needed(self.taxes, self.per_minute)

    @cached_property
    def sweeps(self) -> list[Sweep]:
        if not (self.recommendation and self.recommendation.best):
            return []
        return [by_spread(self.recommendation), by_cold_share(self.recommendation, self._with_cold)]

    @cached_property
    def curves(self) -> dict[Taxed, dict[int, float]]:
        return {each: by_rollouts(each, self.profile) for each in self.taxes.taxed}

    @cached_property
    def _with_cold(self) -> Taxes:
        """The same workload in a case that has cold starts, if there is one."""
        case = closest_to_training(self.results, Selection(), 0.5, self.question.current)
        return Taxes(self.results, case or self.case, self.profile)
