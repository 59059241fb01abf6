"""What the API's replies hold. Nothing is sent that is not named here."""

from datetime import datetime
from typing import Generic, Self, TypeVar
from uuid import UUID

from django.contrib.auth.models import AnonymousUser
from pydantic import BaseModel, ConfigDict, Field

from dashboard.presentation.options import visible_options
from dashboard.presentation.reports.text import marks
from measurements.conditions import BackendFacts, Conditions
from measurements.models import Backend, Participant, Run
from measurements.samples import Case
from measurements.summary import Summary
from measurements.tax import Tax
from workers.runs.requests import repeat_command

T = TypeVar("T")


class Reply(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    @classmethod
    def taken_from(cls, source: object, **given: object) -> Self:
        return cls.model_validate(
            {name: getattr(source, name) for name in cls.model_fields if name not in given} | given
        )


class Refusal(Reply):
    detail: str = Field(description="One line that names the cause.")


class Page(Reply, Generic[T]):
    count: int = Field(description="On all pages together.")
    items: list[T]


class BackendReply(Reply):
    name: str
    driver: str
    options: dict[str, str] = Field(description="As a visitor sees them: no key, command or path.")
    system: str
    attested: bool
    hardware: str
    checked_at: datetime | None
    problem: str = Field(description="Why it failed its last check.")

    @classmethod
    def of(cls, backend: Backend) -> Self:
        return cls.taken_from(
            backend, options=visible_options(backend.driver, backend.options, AnonymousUser())
        )


class ParticipantReply(Reply):
    """A backend as it stood during one run."""

    name: str
    driver: str
    options: dict[str, str]
    family: str = Field(description="`reference` is our own small implementation, never a vendor's system.")
    system: str
    attested: bool
    marks: list[str] = Field(description="What must be shown beside its figures.")
    facts: BackendFacts
    problem: str = Field(description="Why it could not run.")
    teardown_verified: bool

    @classmethod
    def of(cls, participant: Participant) -> Self:
        options = visible_options(participant.driver, participant.options, AnonymousUser())
        return cls.taken_from(participant, options=options, marks=marks(participant))


class RunReply(Reply):
    id: UUID
    status: str
    origin: str
    credit: str
    error: str
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    pruned_at: datetime | None
    rounds_done: int
    rounds_planned: int
    conditions: Conditions
    command: str = Field(description="Repeats the run.")
    backends: list[ParticipantReply]

    @classmethod
    def of(cls, run: Run) -> Self:
        backends = [ParticipantReply.of(each) for each in run.participants.all()]
        return cls.taken_from(run, command=repeat_command(run), backends=backends)


class SeriesReply(Reply):
    """One backend in one case."""

    id: int
    backend: str
    case: Case
    unsupported: str = Field(description="Why the backend cannot do this case.")
    unsupported_metrics: dict[str, str]
    summary: Summary | None


class TaxReply(Reply):
    backend: str
    marks: list[str]
    tax: Tax | None
    why_no_result: str
    client_limited: bool


class TaxesReply(Reply):
    run: UUID
    status: str
    case: Case
    backends: list[TaxReply]


class TokenReply(Reply):
    holder: str


class SubmissionReply(Reply):
    link: str = Field(description="The private status page. It is given this once.")


class UploadReply(Reply):
    run: UUID
    is_new: bool = Field(description="False if the run was here already, and nothing was written.")
