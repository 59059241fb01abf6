"""What `envtax tax` and the API ask, so that both answer by the same rules."""

from collections.abc import Callable, Sequence
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from dashboard.presentation.jobs.audit import profile_note
from dashboard.presentation.tax.decision import Decision
from dashboard.presentation.tax.text import TaxReport
from measurements.errors import InputError
from measurements.formats.checks import check_text
from measurements.jobs.models import Job, JobQuerySet
from measurements.selection.basis import AUTO, Workload, choose_basis
from measurements.selection.cases import Selection
from measurements.selection.choosing import ResultSource, choose_results, hinting_at_elsewhere
from measurements.selection.replayed import replayed_results
from measurements.selection.switching import backend_of
from measurements.selection.taxes import Taxes
from measurements.tax import DEFAULT_PROFILE, Fleet, Profile
from measurements.tax.savings import MAX_PER_MINUTE

Text = Annotated[str, AfterValidator(check_text)]


def default_of(name: str) -> str:
    return f"Default: the profile's, or {getattr(DEFAULT_PROFILE, name):g}."


class TaxQuestion(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    scenario: Text | None = Field(
        None,
        description="Default: `warm`, or with a job `auto`, which is the closest to training.",
    )
    cache: Text | None = None
    concurrency: int | None = None
    variant: Text | None = None
    profile: Text | None = Field(None, description="The slug of a named workload profile.")
    job: Text | None = Field(None, description="A published job's ID, in place of `profile`.")
    turns: int | None = Field(None, description=default_of("turns"))
    commands_per_turn: float | None = Field(None, description=default_of("commands_per_turn"))
    model_seconds: float | None = Field(None, description=default_of("model_seconds"))
    spread: float | None = Field(None, description=default_of("spread"))
    train_seconds: float | None = Field(None, description=default_of("train_seconds"))
    rollouts: int | None = Field(None, description=default_of("rollouts"))
    cold_share: float | None = Field(None, description=f"{default_of('cold_share')} Under a cold cache, 1.")
    current: Text | None = Field(
        None, description="The backend in use. Default: the job's, or the costliest."
    )
    gpus: int | None = Field(None, description="Gives the GPU hours saved.")
    price: float | None = Field(None, description="GPU price per hour. With `gpus`, gives the money saved.")
    per_minute: float | None = Field(
        None, description="Rollouts per minute of asynchronous training. Gives the hosts needed."
    )

    def answer(
        self,
        source: ResultSource,
        names: Sequence[str] = (),
        spelled: Callable[[str], str] = str,
        jobs: JobQuerySet | None = None,
    ) -> TaxReport:
        """A refusal names a parameter as `spelled`. By default, only a published job can be named."""
        job = self.named_job(spelled, jobs)
        asked = self.decision(source, names, spelled, job)
        note = profile_note(job.audit, asked.taxes.case.is_replay) if job else ""
        of_job = None if self.current else backend_of(job, asked.taxes)
        current = of_job.name if of_job else self.current
        return TaxReport(asked.taxes, current, asked.fleet, self.per_minute, note)

    def named_job(self, spelled: Callable[[str], str], jobs: JobQuerySet | None) -> Job | None:
        if self.job is not None and self.profile is not None:
            raise InputError(f"give {spelled('job')} or {spelled('profile')}, not both")
        jobs = Job.objects.published() if jobs is None else jobs
        return None if self.job is None else jobs.by_prefix(self.job)

    def decision(
        self, source: ResultSource, names: Sequence[str], spelled: Callable[[str], str], job: Job | None
    ) -> Decision:
        start = Workload() if self.profile is None else Workload.named(self.profile)
        values = {name: getattr(self, name) for name in Profile.model_fields}
        workload = (Workload.of_job(job) if job else start).changed(values, spelled)
        if self.gpus is None and self.price is not None:
            raise InputError(f"{spelled('price')} requires {spelled('gpus')}")
        fleet = None if self.gpus is None else Fleet(self.gpus, self.price, spelled)
        if self.per_minute is not None and not 0 <= self.per_minute <= MAX_PER_MINUTE:
            raise InputError(f"{spelled('per_minute')} must be from 0 to {MAX_PER_MINUTE:,}")
        auto = self.scenario == AUTO or bool(job and self.scenario is None)
        selection = Selection(None if auto else self.scenario, self.cache, self.concurrency, self.variant)
        scenario = None if auto else selection.implied_scenario
        replayed = None
        if job and auto and not selection and source == ResultSource():
            replayed = replayed_results(job, names, self.current or "", workload)
        results = replayed or choose_results(
            source, [*names, self.current] if names and self.current else names, scenario
        )
        if self.current is not None and self.current not in results.all_names:
            raise InputError(
                f"{spelled('current')} is one of {', '.join(results.all_names)}, not {self.current!r}"
            )
        with hinting_at_elsewhere(source, names, spelled):
            case = choose_basis(results, selection, workload, auto=auto)
        taxes = Taxes(results, case, workload.under(case))
        return Decision(taxes, self.current or "", fleet, self.per_minute, job)
