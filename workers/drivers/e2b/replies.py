"""Reads what an E2B server says, trusting none of it."""

import re
from contextlib import suppress
from typing import Annotated, TypeVar
from urllib.parse import quote

from pydantic import AliasChoices, BaseModel, Field, RootModel, ValidationError

from workers.drivers.contract import DriverError

# Errors are public, and a visitor's server chooses these words.
QUOTED_CHARACTERS = 160
HIDDEN_KEY = "[key]"

_NOT_FOUND = re.compile(r"not found|unknown|no such|does not exist|doesn't exist", re.IGNORECASE)

ReplyT = TypeVar("ReplyT", bound=BaseModel)

# An ID goes into paths, headers and host names.
SandboxId = Annotated[str, Field(alias="sandboxID", pattern=r"^[A-Za-z0-9_-]{1,128}$")]


class Fault(BaseModel):
    code: int | str = ""
    message: str = Field("", validation_alias=AliasChoices("message", "error"))
    """CubeSandbox's proxy calls it `error`."""


class Sandbox(BaseModel):
    id: SandboxId
    envd_version: str = Field("", alias="envdVersion", max_length=100)
    token: str | None = Field(None, alias="envdAccessToken", pattern=r"^[!-~]*$", max_length=4096, repr=False)
    domain: str | None = Field(None, pattern=r"^([a-zA-Z0-9-]{1,63}(\.[a-zA-Z0-9-]{1,63}){0,9})?$")


class ListedSandbox(BaseModel):
    id: SandboxId
    metadata: dict[str, str] | None = None


class Snapshot(BaseModel):
    id: str = Field(alias="snapshotID", pattern=r"^[A-Za-z0-9][!-~]*$", max_length=300)
    names: list[str] = []


class Fork(BaseModel):
    sandbox: Sandbox | None = None
    error: Fault | None = None


Sandboxes = RootModel[list[ListedSandbox]]
Snapshots = RootModel[list[Snapshot]]
Forks = RootModel[list[Fork]]


def parse(shape: type[ReplyT], body: bytes) -> ReplyT:
    try:
        return shape.model_validate_json(body)
    except ValidationError:
        raise DriverError("the server's reply does not match the E2B API: check the address") from None


def message_in(body: bytes) -> str:
    """An error reply's own words. A web page or unknown JSON has none worth showing."""
    with suppress(ValidationError):
        return Fault.model_validate_json(body).message
    text = body.decode(errors="replace").strip()
    return "" if text.startswith(("<", "{", "[", '"')) else text


def misses_template(status: int, words: str) -> bool:
    if status == 500:  # as CubeSandbox answers; other failures of a server may mention a template too
        return "template not found" in words
    return status in (400, 404) and "template" in words.lower() and bool(_NOT_FOUND.search(words))


def quoted(words: str, key: str) -> str:
    """A server's words as the end of an error: short, on one line and without the key."""
    if key:
        words = words.replace(key, HIDDEN_KEY).replace(quote(key, safe=""), HIDDEN_KEY)
    short = "".join(each if each.isprintable() else " " for each in words[:QUOTED_CHARACTERS])
    ellipsis = "…" if len(words) > QUOTED_CHARACTERS else ""
    return f": {' '.join(short.split())}{ellipsis}" if short.strip() else ""


def refusal(title: str, status: int, words: str, key: str) -> DriverError:
    meaning = {
        401: "rejected the API key" if key else "requires an API key, and none was given",
        403: "does not let this API key do that",
        429: "is limiting the rate of requests or the number of sandboxes",
    }.get(status, "failed" if status >= 500 else "refused the request")
    return DriverError(f"{title} {meaning} (HTTP {status}){quoted(words, key)}")
