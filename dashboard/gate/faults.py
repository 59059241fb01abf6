from dataclasses import dataclass
from enum import StrEnum


class GateCheck(StrEnum):
    LINK = "link"
    ANCHOR = "anchor"
    HOST = "host"
    CLAIM = "claim"
    SOURCE = "source"
    EVIDENCE = "evidence"
    DIGEST = "digest"
    VERDICT = "verdict"
    CONTROL = "control"
    FIGURE = "figure"
    COUNT = "count"


@dataclass(frozen=True, slots=True)
class Fault:
    check: GateCheck
    where: str
    """A claim's slug, or a page's address."""
    message: str

    def __str__(self) -> str:
        return f"{self.check}: {self.where}: {self.message}"
