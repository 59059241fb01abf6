"""What `envtax backend check` finds. Beyond the driver contract, it looks for what would change a reward."""

from typing import Literal, TypedDict

CheckOutcome = Literal["passed", "failed", "warning", "not supported"]

ISOLATION = "isolation"
REWARD_RISKS = {
    ISOLATION: "A sandbox sees neither the host’s files nor its processes.",
    "limits": "A sandbox has the CPUs and memory that were asked for.",
    "whole-output": "A command’s output arrives whole, up to 64 kB.",
    "file-transfer": "A file of 2 MB arrives unchanged.",
    "keeps-state": "A sandbox keeps its files while it is idle.",
    "parallel-commands": "Commands in different sandboxes run at the same time.",
    "user": "Commands run as the image’s USER.",
}
"""By name, what passing means. A backend that has one of these faults can still be measured."""


class CheckResult(TypedDict):
    name: str
    result: CheckOutcome
    detail: str
