"""A whole run as one value: what readers produce and uploads send. Everything in it is checked."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from datetime import UTC, datetime
from textwrap import shorten
from typing import Annotated, Any, Literal, Self, TypeVar
from uuid import UUID

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

from measurements.conditions import BackendFacts, Conditions
from measurements.errors import InputError
from measurements.models.backend import NAME_LENGTH, validate_name
from measurements.samples import CACHES, METRICS, SCENARIOS, Case, Family, Sample, Status

# What the database's integer columns hold.
MAX_INTEGER = 2**31 - 1
MAX_BYTES = 2**63 - 1
# As milliseconds this is 31 years. Sums and squares of such numbers stay far from overflow.
MAX_NUMBER = 1e12
# A date outside these is a clock's fault, or a number in the wrong column.
EARLIEST, LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
# Errors, commands and output.
MAX_TEXT = 65_536
# One condition, fact or option, and how many items one of them may list.
MAX_FACT_TEXT = 2000
MAX_FACT_ITEMS = 1000
# A run's page shows all of its backends and cases at once.
MAX_PARTICIPANTS = 200
MAX_CASES = 500

# A second one of these in a trial is a doubled row, or two trials under one number.
ONCE_A_TRIAL = frozenset({"create", "startup", "teardown"})

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_M = TypeVar("_M", bound=BaseModel)


def parse(model: type[_M], subject: str, values: object) -> _M:
    """Validate `values`, or raise an InputError that starts with `subject`."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # An unknown key is quoted as it came, at any length and with any line breaks.
        raise InputError(shorten(str(InputError.from_validation(subject, error)), 400)) from None


def quote(text: str) -> str:
    """Users' text, fit for a message of one line."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def one_of(name: str, value: str, known: Iterable[str]) -> str:
    if value not in known:
        raise InputError(f"unknown {name} {quote(value)}; use one of {', '.join(known)}")
    return value


def check_sample(sample: Sample) -> Sample:
    """Plain code instead of field constraints, because it runs for each of a million rows."""
    if sample.metric not in METRICS:
        one_of("metric", sample.metric, METRICS)
    if sample.status is not Status.OK and sample.duration_ms is not None:
        raise InputError("a failure has no duration_ms; the time that it took is lost_ms")
    if sample.status is Status.OK and sample.duration_ms is None:
        raise InputError("duration_ms is missing; only a failure, by its status or its error, has none")
    for name, value, low, high in (
        ("duration_ms", sample.duration_ms, 0, MAX_NUMBER),
        ("trial", sample.trial, 0, MAX_INTEGER),
        ("round", sample.round, 0, MAX_INTEGER),
        ("lost_ms", sample.lost_ms, 0, MAX_NUMBER),
        ("late_ms", sample.late_ms, -MAX_NUMBER, MAX_NUMBER),
        ("reward", sample.reward, -MAX_NUMBER, MAX_NUMBER),
        ("bytes_fetched", sample.bytes_fetched, 0, MAX_BYTES),
        ("bytes_published", sample.bytes_published, 0, MAX_BYTES),
        ("memory_bytes", sample.memory_bytes, -MAX_BYTES, MAX_BYTES),
    ):
        if value is not None and not low <= value <= high:
            raise InputError(f"{name} is {value!s:.40}; it must be from {low:,.0f} to {int(high):,}")
    if sample.started_at:
        _check_moment(sample.started_at)
    for text in (sample.error, sample.image, sample.command, sample.output):
        if text:
            _check_text(text)
    return sample


def _check_text(text: str, limit: int = MAX_TEXT) -> str:
    if len(text) > limit:
        raise InputError(f"a text has {len(text):,} characters, over the limit of {limit:,}")
    if _UNSTORABLE.search(text):
        raise InputError("a text holds a NUL or half of a surrogate pair")
    return text


def _check_moment(moment: datetime) -> datetime:
    if moment.tzinfo is None:
        raise InputError(f"the time {moment.isoformat()} has no time zone")
    if not EARLIEST <= moment < LATEST:
        raise InputError(f"the time {moment.isoformat()} is not between {EARLIEST.year} and {LATEST.year}")
    return moment


def _check_name(name: str) -> str:
    if not re.match(validate_name.regex, name):
        raise InputError(f"{quote(name)} cannot name a backend. {validate_name.message}")
    return name


def _check_facts(facts: Any) -> Any:
    """Bound everything that is stored as JSON, where no column's type does."""
    if isinstance(facts, BaseModel):
        _check_facts(dict(facts))
    elif isinstance(facts, dict):
        _check_facts(list(facts.items()))
    elif isinstance(facts, list | tuple):
        if len(facts) > MAX_FACT_ITEMS:
            raise InputError(f"a list has over {MAX_FACT_ITEMS:,} items")
        for item in facts:
            _check_facts(item)
    elif isinstance(facts, str):
        _check_text(facts, MAX_FACT_TEXT)
    elif isinstance(facts, int | float) and not abs(facts) < 2**64:
        raise InputError("a number is out of range")
    return facts


def _check_amounts(facts: _M) -> _M:
    """Cores, sizes and round trips are never negative. Only a seed may be."""
    for name, value in facts:
        for item in value if isinstance(value, tuple) else [value]:
            if isinstance(item, BaseModel):
                _check_amounts(item)
            elif isinstance(item, int | float) and item < 0 and name != "seed":
                raise InputError(f"{name} is negative")
    return facts


def _repeated(values: Iterable[Hashable]) -> Any:
    return next((value for value, count in Counter(values).items() if count > 1), None)


Text = Annotated[str, AfterValidator(_check_text)]
Label = Annotated[str, Field(max_length=NAME_LENGTH), AfterValidator(_check_text)]
Name = Annotated[Label, AfterValidator(_check_name)]
Moment = Annotated[datetime, AfterValidator(_check_moment)]
Metric = Annotated[str, AfterValidator(lambda value: one_of("metric", value, METRICS))]


class _Part(BaseModel):
    # With unknown keys forbidden, no document can claim an origin or an attestation.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class SeriesDocument(_Part):
    scenario: Annotated[str, AfterValidator(lambda value: one_of("scenario", value, SCENARIOS))]
    cache: Annotated[str, AfterValidator(lambda value: one_of("cache", value, CACHES))] = "warm"
    concurrency: int = Field(default=1, ge=1, le=MAX_INTEGER)
    variant: Text = Field(default="", max_length=40)
    unsupported: Text = ""
    unsupported_metrics: dict[Metric, Text] = Field(default_factory=dict)
    samples: list[Annotated[Sample, AfterValidator(check_sample)]] = Field(
        default_factory=list, fail_fast=True
    )

    @property
    def case(self) -> Case:
        return Case(self.scenario, self.cache, self.concurrency, self.variant)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.unsupported and self.samples:
            raise InputError("a case that is not supported has no samples")
        if twice := _repeated((s.trial, s.metric) for s in self.samples if s.metric in ONCE_A_TRIAL):
            raise InputError("trial {} has more than one {}".format(*twice))
        return self


class ParticipantDocument(_Part):
    name: Name
    driver: Label = ""
    options: Annotated[dict[str, JsonValue], AfterValidator(_check_facts)] = Field(default_factory=dict)
    family: Family | Literal[""] = ""
    system: Label = ""
    facts: Annotated[BackendFacts, AfterValidator(_check_facts), AfterValidator(_check_amounts)] = (
        BackendFacts()
    )
    problem: Text = ""
    remedy: Text = ""
    teardown_verified: bool = False
    series: list[SeriesDocument] = Field(default_factory=list, max_length=MAX_CASES, fail_fast=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if twice := _repeated(series.case for series in self.series):
            raise InputError(f"{quote(self.name)} has the case {quote(str(twice))} twice")
        return self


class RunHeader(_Part):
    status: Literal["finished", "failed", "cancelled", "interrupted"] = "finished"
    error: Text = ""
    started_at: Moment | None = None
    finished_at: Moment | None = None
    credit: Text = Field(default="", max_length=MAX_FACT_TEXT)
    conditions: Annotated[Conditions, AfterValidator(_check_facts), AfterValidator(_check_amounts)] = (
        Conditions()
    )


class RunDocument(RunHeader):
    id: UUID
    participants: list[ParticipantDocument] = Field(min_length=1, max_length=MAX_PARTICIPANTS, fail_fast=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if twice := _repeated(participant.name for participant in self.participants):
            raise InputError(f"the backend {quote(twice)} is there twice")
        if self.started_at and self.finished_at and self.finished_at < self.started_at:
            raise InputError("finished_at is before started_at")
        return self

    @property
    def sample_count(self) -> int:
        return sum(len(series.samples) for each in self.participants for series in each.series)
