"""What every question has: the GPUs, the backend in use and the choice of results, and how it is read."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from measurements.errors import FieldErrors, InputError, wording
from measurements.formats.checks import MAX_INTEGER, Text
from measurements.samples import CACHES, SCENARIOS, Section
from measurements.selection.cases import Selection
from measurements.selection.choosing import ResultSource
from measurements.tax.savings import MAX_GPUS, MAX_PRICE, Fleet

AUTO = "auto"
"""In place of a scenario, it says the same as leaving the scenario out."""
MOST_RUNS = 6  # in a chart, each run of a backend needs a dash of its own
LISTS = ("run", "backend")
_CHOICES = {"section": tuple(Section), "scenario": (*SCENARIOS, AUTO), "cache": CACHES}

Spelling = Callable[[str], str]
"""From a field's name to what its user calls it, such as a flag or a label."""


class Asked(BaseModel):
    """Every field is optional, so it is always known what the user chose."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, protected_namespaces=())

    current: Text | None = Field(
        None,
        title="Backend in use",
        description="The backend in use today. Default: the job's, or else the costliest real system.",
    )
    gpus: int | None = Field(
        None, ge=1, le=MAX_GPUS, title="GPUs", description="The number of GPUs that train."
    )
    price: float | None = Field(
        None,
        ge=0,
        le=MAX_PRICE,
        title="GPU price per hour",
        description="The price of a GPU hour, in any currency. With the GPUs, it gives the money saved.",
    )

    scenario: Text | None = Field(
        None, description="The scenario to use. Default: the measured one that is closest to training."
    )
    cache: Text | None = Field(None, description="`warm`, or `cold`, which makes the default cold share 1.")
    concurrency: int | None = Field(
        None, ge=1, le=MAX_INTEGER, description="The number of sandboxes at once, for burst or rollouts."
    )
    variant: Text | None = Field(
        None, description="The scenario's setting, such as an arrival rate, a quota or a boot method."
    )

    backend: list[Text] = Field([], description="The backends to show. Default: all.")
    run: list[Text] = Field(
        [],
        max_length=MOST_RUNS,
        description="A run's ID, or its first few characters. Default: each backend's latest result.",
    )
    board: Text | None = Field(
        None, description="The `board` of a permanent link or an earlier answer, to use the same results."
    )
    section: Text | None = Field(
        None, description="`measured` for results measured here, or `elsewhere` for imported and uploaded."
    )

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """An address gives a list for every name, and a form sends a blank for what was not filled in."""
        found: dict[str, Any] = {}
        for name, value in values.items():
            given = [
                each for each in (value if isinstance(value, list) else [value]) if each not in ("", None)
            ]
            if given:
                found[name] = list(dict.fromkeys(given)) if name in LISTS else given[-1]
        return found

    @field_validator(*_CHOICES)
    @classmethod
    def _is_a_choice(cls, value: str, info: ValidationInfo) -> str:
        if value not in (choices := _CHOICES[str(info.field_name)]):
            raise ValueError(f"must be one of {', '.join(choices)}")
        return value

    @classmethod
    def parse(cls, values: Mapping[str, Any], spelled: Spelling = str) -> Self:
        """Other names are ignored, but not a field's with an option's hyphens. It reads no results."""
        for name in values:
            if "-" in name and (meant := name.replace("-", "_")) in cls.model_fields:
                raise InputError(f"write {meant} in place of {name}", field=meant)
        try:
            question: Self = cls.model_validate(values)
        except ValidationError as error:
            faults = {str(fault["loc"][0]): wording(fault) for fault in error.errors()}
        else:
            if not (faults := question._conflicts(spelled)):
                return question
        raise FieldErrors({name: f"{spelled(name)} {fault}" for name, fault in faults.items()})

    def _conflicts(self, spelled: Spelling) -> dict[str, str]:
        faults = {
            name: f"cannot be given with {spelled(other)}"
            for name, other in (("board", "run"), ("section", "run"))
            if getattr(self, name) and getattr(self, other)
        }
        if self.price is not None and self.gpus is None:
            faults["price"] = f"requires {spelled('gpus')}"
        return faults

    def chosen(self) -> dict[str, Any]:
        """Just what the user chose, as the text that would choose it again."""
        values = self.model_dump(exclude_defaults=True)
        return {
            name: _number(each) if isinstance(each, int | float) else each for name, each in values.items()
        }

    def changed(self, **values: object) -> Self:
        """None takes a choice back."""
        return self.parse(self.model_dump() | values)

    @property
    def source(self) -> ResultSource:
        return ResultSource(tuple(self.run), self.board, self.section)

    @property
    def selection(self) -> Selection:
        scenario = None if self.scenario == AUTO else self.scenario
        return Selection(scenario, self.cache, self.concurrency, self.variant)

    @property
    def fleet(self) -> Fleet | None:
        return None if self.gpus is None else Fleet(self.gpus, self.price)


def _number(value: float) -> str:
    return repr(value).removesuffix(".0")
