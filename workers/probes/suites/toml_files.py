"""Reads a TOML file that a user wrote, and names what is wrong with it."""

import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from measurements.errors import InputError

MOST_BYTES = 1024 * 1024

ModelT = TypeVar("ModelT", bound=BaseModel)


def read_toml(model: type[ModelT], path: Path, subject: str, if_unreadable: str = "") -> ModelT:
    """The model's validators get the file's folder as their context."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        advice = f"; {if_unreadable}" if if_unreadable else ""
        raise InputError(f"{subject}: {error.strerror}{advice}") from None
    if len(content) > MOST_BYTES:
        raise InputError(f"{subject}: larger than the limit of 1 MiB")
    try:
        return model.model_validate(tomllib.loads(content.decode("utf-8-sig")), context=path.parent)
    except UnicodeDecodeError:
        raise InputError(f"{subject}: not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{subject}: not valid TOML: {error}") from None
    except ValidationError as error:
        raise InputError.from_validation(subject, error) from None
