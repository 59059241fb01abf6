"""The `e2b` driver's options. Each can be given as text, and checking them contacts nothing."""

import re
from typing import Annotated, Any, Self

import httpx
from pydantic import Field, SecretStr, field_validator, model_validator

from measurements.text import must
from workers.drivers.contract import Options

# Output is searched for the key, so a shorter one would blank out innocent text.
SHORTEST_KEY = 8
LONGEST_KEY = 4096
LONGEST_ADDRESS = 300
# A few hundred images with long names.
LONGEST_IMAGE_MAP = 65_536

_HOST = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-f:.]+", re.ASCII | re.IGNORECASE)
_NAME = re.compile(r"[A-Za-z0-9_.+:@/-]{1,300}")
_Template = Annotated[
    str,
    Field(pattern=f"^{_NAME.pattern}$"),
    must("be a template's name or ID: up to 300 letters, digits and _.+:@/-"),
]
_Account = Annotated[
    str,
    Field(pattern=r"^[A-Za-z0-9_.-]{1,32}$"),
    must("be an account's name: up to 32 letters, digits and _.-"),
]


class E2bOptions(Options):
    api_url: str = Field(
        max_length=LONGEST_ADDRESS, description="The server's API, such as https://sandboxes.example.org."
    )
    sandbox_url: str = Field(
        "",
        max_length=LONGEST_ADDRESS,
        description="The address that commands are sent to. E2B and CubeSandbox require it. "
        "The default is the domain that the server names, or else api_url.",
    )
    api_key: SecretStr = Field(
        SecretStr(""), description="The key is sent to api_url only. If it is blank, none is sent."
    )
    template: _Template = Field(
        "", description="The template that every sandbox starts from, whatever the suite's images are."
    )
    images: str = Field(
        "",
        max_length=LONGEST_IMAGE_MAP,
        description="Instead of one template, list IMAGE=TEMPLATE for each of a suite's images, "
        "separated by commas.",
    )
    cold_start: bool = Field(
        False,
        description="AgentENV only. Instead of using a template, the server pulls each image by its name, "
        "or by the reference that `images` gives it.",
    )
    lifetime_seconds: int = Field(
        1800, ge=60, le=86_400, description="The server removes a sandbox by itself after this many seconds."
    )
    teardown_waits: bool = Field(
        False,
        description="Set this if the server replies to a removal only when the sandbox is gone, "
        "as AgentENV and CubeSandbox do. Otherwise teardown is marked as only acknowledged.",
    )
    run_as: _Account = Field(
        "", description="The account that runs commands. The default is the sandbox's own."
    )

    @property
    def image_map(self) -> dict[str, str]:
        return _parse_image_map(self.images)

    @model_validator(mode="before")
    @classmethod
    def _blank_is_not_given(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        tidy = {key: value.strip() if isinstance(value, str) else value for key, value in values.items()}
        return {k: v for k, v in tidy.items() if v not in ("", None) or k not in cls.model_fields}

    @field_validator("api_url", "sandbox_url")
    @classmethod
    def _is_a_web_address(cls, text: str) -> str:
        if "@" in text:
            raise ValueError("must not contain a user name or password; give the key as api_key")
        if re.search(r"[?#\s\\]", text):
            raise ValueError("must not contain a query, fragment, space or backslash")
        try:
            url = httpx.URL(text)
        except (httpx.InvalidURL, ValueError):
            raise ValueError("is not a valid address") from None
        if url.scheme not in ("http", "https"):
            raise ValueError("must start with http:// or https://")
        if not _HOST.fullmatch(url.raw_host.decode()):
            raise ValueError("must name a host")
        if url.port is not None and not 0 < url.port < 65_536:
            raise ValueError("has a port outside 1 to 65535")
        return text.rstrip("/")

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr) -> SecretStr:
        if not re.fullmatch(rf"([!-~]{{{SHORTEST_KEY},{LONGEST_KEY}}})?", key.get_secret_value()):
            raise ValueError(f"must be {SHORTEST_KEY} to {LONGEST_KEY} ASCII characters, with no spaces")
        return key

    @field_validator("images")
    @classmethod
    def _is_a_map(cls, text: str) -> str:
        if not _parse_image_map(text):
            raise ValueError("must contain at least one IMAGE=TEMPLATE")
        return text

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        # A template that stood in for an unmapped image would put that image's name on its timings.
        if bool(self.template) == bool(self.images or self.cold_start):
            raise ValueError(
                "say what sandboxes start from: give either `template`, or `images` and/or `cold_start`"
            )
        return self


def _parse_image_map(text: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for number, entry in enumerate(filter(str.strip, re.split(r"[,\n]", text)), start=1):
        image, _, source = (part.strip() for part in entry.partition("="))
        if not (_NAME.fullmatch(image) and _NAME.fullmatch(source)):
            raise ValueError(f"entry {number} is not of the form IMAGE=TEMPLATE")
        if image in pairs:
            raise ValueError(f"entry {number} maps an image a second time")
        pairs[image] = source
    return pairs
