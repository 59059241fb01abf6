"""What a user can ask about a job. The command, the API and the pages all read it here."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

from pydantic import Field, create_model

from measurements.answers.asked import Asked, Spelling
from measurements.errors import FieldErrors, InputError
from measurements.formats.checks import Text
from measurements.jobs.schedule.change import MAX_AT_ONCE, Change
from measurements.jobs.schedule.recorded import Stated
from measurements.tax.profile import MAX_ROLLOUTS, MAX_TRAIN_SECONDS

CHANGE_FIELDS = {field.alias or name: f"set_{name}" for name, field in Change.model_fields.items()}
"""By the name of a change. A form needs a field for each, apart from the limits that the job had."""

# Each is text, so that the change alone checks it.
_ChangeFields: Any = create_model(
    "ChangeFields",
    __base__=Asked,
    **{  # type: ignore[call-overload]
        f"set_{name}": (Text | None, Field(None, title=field.title, description=field.description))
        for name, field in Change.model_fields.items()
    },
)


class PlanQuestion(_ChangeFields):
    current: Text | None = Field(
        None,
        title="Backend in use",
        description="The name of the job's backend here. Default: as in its log.",
    )
    slots: int | None = Field(
        None,
        ge=1,
        le=MAX_AT_ONCE,
        title="Slots that the job had",
        description="The most rollouts that the job could keep in flight. Default: as its log shows.",
    )
    starts: int | None = Field(
        None,
        ge=1,
        le=MAX_AT_ONCE,
        title="Start limit that the job had",
        description="The most sandboxes that the job could start at once. Default: as its log shows.",
    )
    train_seconds: float | None = Field(
        None,
        ge=0,
        le=MAX_TRAIN_SECONDS,
        title="Training seconds per step",
        description="The seconds that training took in each step. Default: as the log shows.",
    )
    rollouts: int | None = Field(
        None,
        ge=1,
        le=MAX_ROLLOUTS,
        title="Rollouts per step",
        description="Run the job's rollouts in steps of this size, or asynchronously with 1. "
        "Default: in the job's own steps.",
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any], spelled: Spelling = str) -> Self:
        """`set` is a list of CHANGE=VALUE. It reads neither the job nor any results."""
        with blaming_changes():
            settings = Change.parse(filter(None, values.get("set") or ()))
        question: Self = super().parse({**values, **_fields_of(settings)}, spelled)
        with blaming_changes():
            return question.model_copy(update=_fields_of(question.change or Change()))

    @property
    def change(self) -> Change | None:
        """None asks for a ranking."""
        values = {name: value for name, field in CHANGE_FIELDS.items() if (value := getattr(self, field))}
        return Change.of(values) if values else None

    @property
    def stated(self) -> Stated:
        return Stated(*(getattr(self, name) for name in Stated._fields))

    def with_change(self, change: Change | None) -> Self:
        cleared = dict.fromkeys(CHANGE_FIELDS.values())
        question: Self = self.changed(**cleared | _fields_of(change or Change()))
        return question


def label_of(name: str) -> str:
    return PlanQuestion.model_fields[name].title or name


def setting_texts(change: Change) -> dict[str, str]:
    """Each value as a user would write it."""
    return {
        name: value if isinstance(value, str) else str(value).lower().removesuffix(".0")
        for name, value in change.settings.items()
    }


@contextmanager
def blaming_changes() -> Iterator[None]:
    """A change's refusal is of its field here, since `slots` alone is what the job had."""
    try:
        yield
    except InputError as error:
        faults = {CHANGE_FIELDS.get(name, "set"): text for name, text in error.by_field.items()}
        raise FieldErrors(faults) from None


def _fields_of(change: Change) -> dict[str, str]:
    return {CHANGE_FIELDS[name]: text for name, text in setting_texts(change).items()}
