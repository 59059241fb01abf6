"""Secrets: which of a backend's options are one, and those that we hand out and know by digest alone."""

import hashlib
import secrets
from types import UnionType
from typing import Annotated, Union, get_args, get_origin

from pydantic import BaseModel, SecretStr


def secret_names(options_type: type[BaseModel]) -> list[str]:
    """The options that forms hide and the database encrypts: those that can be a `SecretStr`."""
    return [name for name, field in options_type.model_fields.items() if _can_be_secret(field.annotation)]


def secret_values(options: BaseModel) -> dict[str, str]:
    values = {name: getattr(options, name) for name in secret_names(type(options))}
    texts = {name: v.get_secret_value() if isinstance(v, SecretStr) else v for name, v in values.items()}
    return {name: text for name, text in texts.items() if isinstance(text, str)}


def _can_be_secret(annotation: object) -> bool:
    if get_origin(annotation) in (Union, UnionType, Annotated):
        return any(map(_can_be_secret, get_args(annotation)))
    return isinstance(annotation, type) and issubclass(annotation, SecretStr)


def new_credential() -> str:
    return secrets.token_hex(24)


def digest_of(credential: str) -> str:
    # 192 random bits cannot be guessed, so a slow or salted hash would add nothing.
    return hashlib.sha256(credential.encode(errors="replace")).hexdigest()
