"""The one error that means "your input is wrong", and our words for what a schema finds wrong."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # helper processes raise these errors, and start faster without pydantic
    from pydantic import ValidationError

_BOUNDS = ("gt", "ge", "lt", "le")
# By pydantic's type of error. The fields are from its context.
_WORDS = {
    "missing": "must be given",
    "extra_forbidden": "unknown key",
    "greater_than": "must be over {gt:,.15g}",
    "greater_than_equal": "must be at least {ge:,.15g}",
    "less_than": "must be under {lt:,.15g}",
    "less_than_equal": "must be at most {le:,.15g}",
    "too_short": "must have {min_length:,} or more items",
    "too_long": "must have {max_length:,} or fewer items",
    "string_type": "must be text",
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "must be a whole number"),
    **dict.fromkeys(("float_type", "float_parsing"), "must be a number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "must be true or false"),
    **dict.fromkeys(("list_type", "tuple_type"), "must be a list"),
    **dict.fromkeys(
        ("dict_type", "model_type", "model_attributes_type"), "must be a set of keys with values"
    ),
}


class InputError(ValueError):
    """Bad input. The message is one line that names the cause, fit to show as it is."""

    def __init__(self, message: str, *, field: str = "") -> None:
        super().__init__(message)
        self.field = field
        """The input at fault, so that a form can show the message beside it."""

    @property
    def by_field(self) -> Mapping[str, str]:
        return {self.field: str(self)}

    @staticmethod
    @contextmanager
    def blaming(field: str) -> Iterator[None]:
        """Any refusal inside is of this field."""
        try:
            yield
        except InputError as error:
            error.field = field
            raise

    @classmethod
    def from_validation(cls, subject: str, error: "ValidationError") -> "InputError":
        """Name each wrong key. Values are left out, because one may be a secret."""
        faults = []
        for fault in error.errors():
            key = ".".join(str(part) for part in fault["loc"])
            faults.append(f"{key}: {wording(fault)}" if key else wording(fault))
        return cls(f"{subject}: {'; '.join(faults)}")


class FieldErrors(InputError):
    """A message for each wrong input, such as a question's fields. A command prints each on its own line."""

    def __init__(self, messages: Mapping[str, str]) -> None:
        super().__init__("; ".join(messages.values()), field=next(iter(messages)))
        self._messages = messages

    @property
    def by_field(self) -> Mapping[str, str]:
        return self._messages


class NothingMeasured(InputError):
    """The question is sound, but there is nothing to answer it from yet."""


def wording(fault: Mapping[str, Any]) -> str:
    """One of a `ValidationError`'s errors, as it reads after the name of the key."""
    context = fault.get("ctx", {})
    # A plug-in driver's option may be bounded by a duration or a date.
    if fault["type"] in _WORDS and all(isinstance(context.get(key, 0), int | float) for key in _BOUNDS):
        return _WORDS[fault["type"]].format_map(context)
    return re.sub(r"^\w+ should ", "must ", fault["msg"]).removeprefix("Value error, ")
