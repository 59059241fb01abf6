"""A whole run as one value: what readers produce and uploads send. Everything in it is checked."""

from collections import Counter
from collections.abc import Hashable, Iterable
from datetime import datetime
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, model_validator

from measurements.errors import InputError
from measurements.formats.checks import (
    MAX_FACT_TEXT,
    MAX_INTEGER,
    Text,
    check_amounts,
    check_facts,
    check_moment,
    check_name,
    check_sample,
    check_text,
    one_of,
    quote,
)
from measurements.models.backend import NAME_LENGTH
from measurements.option_secrets import masked_options
from measurements.recorded.conditions import BackendFacts, Conditions
from measurements.recorded.messages import shown, shown_sample
from measurements.samples import CACHES, METRICS, SCENARIOS, Case, Family, Sample
from measurements.variants import VARIANT_LENGTH

# A run's page shows all of its backends and cases at once.
MAX_PARTICIPANTS = 200
MAX_CASES = 500

# A second one of these in a trial is a doubled row, or two trials under one number.
ONCE_A_TRIAL = frozenset({"create", "startup", "teardown"})


def _repeated(values: Iterable[Hashable]) -> Any:
    return next((value for value, count in Counter(values).items() if count > 1), None)


Message = Annotated[Text, AfterValidator(shown)]
Label = Annotated[str, Field(max_length=NAME_LENGTH), AfterValidator(check_text)]
Name = Annotated[Label, AfterValidator(check_name)]
Moment = Annotated[datetime, AfterValidator(check_moment)]
Metric = Annotated[str, AfterValidator(lambda value: one_of("metric", value, METRICS))]


class _Part(BaseModel):
    # With unknown keys forbidden, no document can claim an origin or an attestation.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class SeriesDocument(_Part):
    scenario: Annotated[str, AfterValidator(lambda value: one_of("scenario", value, SCENARIOS))]
    cache: Annotated[str, AfterValidator(lambda value: one_of("cache", value, CACHES))] = "warm"
    concurrency: int = Field(default=1, ge=1, le=MAX_INTEGER)
    variant: Text = Field(default="", max_length=VARIANT_LENGTH)
    unsupported: Message = ""
    unsupported_metrics: dict[Metric, Message] = Field(default_factory=dict)
    samples: list[Annotated[Sample, AfterValidator(check_sample), AfterValidator(shown_sample)]] = Field(
        default_factory=list, fail_fast=True
    )

    @property
    def case(self) -> Case:
        return Case.named(self.scenario, self.cache, self.concurrency, self.variant)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.unsupported and self.samples:
            raise InputError("a case that is marked as not supported cannot have samples")
        if twice := _repeated((s.trial, s.metric) for s in self.samples if s.metric in ONCE_A_TRIAL):
            raise InputError("trial {} has more than one {}".format(*twice))
        return self


class ParticipantDocument(_Part):
    name: Name
    driver: Label = ""
    options: Annotated[dict[str, JsonValue], AfterValidator(check_facts), AfterValidator(masked_options)] = (
        Field(default_factory=dict)
    )
    family: Family | Literal[""] = ""
    system: Label = ""
    facts: Annotated[BackendFacts, AfterValidator(check_facts), AfterValidator(check_amounts)] = (
        BackendFacts()
    )
    problem: Message = ""
    remedy: Message = ""
    teardown_verified: bool = False
    series: list[SeriesDocument] = Field(default_factory=list, max_length=MAX_CASES, fail_fast=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if twice := _repeated(series.case for series in self.series):
            raise InputError(f"{quote(self.name)} has the case {quote(str(twice))} twice")
        return self


class RunHeader(_Part):
    status: Literal["finished", "failed", "cancelled", "interrupted"] = "finished"
    error: Message = ""
    started_at: Moment | None = None
    finished_at: Moment | None = None
    credit: Text = Field(default="", max_length=MAX_FACT_TEXT)
    conditions: Annotated[Conditions, AfterValidator(check_facts), AfterValidator(check_amounts)] = (
        Conditions()
    )


class RunDocument(RunHeader):
    id: UUID
    participants: list[ParticipantDocument] = Field(min_length=1, max_length=MAX_PARTICIPANTS, fail_fast=True)

    @property
    def measured_at(self) -> datetime | None:
        """By the best date that it gives. None if it gives none at all."""
        samples = (
            sample for each in self.participants for series in each.series for sample in series.samples
        )
        times = (sample.started_at for sample in samples if sample.started_at)
        return self.started_at or min(times, default=self.finished_at)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if twice := _repeated(participant.name for participant in self.participants):
            raise InputError(f"the backend {quote(twice)} appears twice")
        if self.started_at and self.finished_at and self.finished_at < self.started_at:
            raise InputError("finished_at is before started_at")
        return self
