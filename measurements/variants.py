"""A case's variant: the one text in which users, links and files give the facts that few cases have.

Only this module writes it or looks inside it. Everything else reads the fields of `Case`.
"""

import re
from typing import TYPE_CHECKING, Any

from measurements.scenarios import Load, ScenarioKind, SearchRole

if TYPE_CHECKING:
    from measurements.samples import Case

VARIANT_LENGTH = 80
# Far past any real rate or speed, and small enough to chart.
_MOST = 1e9
_NUMBER = r"([0-9]+(?:\.[0-9]+)?(?:e[-+]0[0-9])?)"
_RATE = re.compile(f"{_NUMBER}/s")
_REPLAY = re.compile(f"replay(?: at {_NUMBER}x)?")
_COLD = re.compile(f"{_NUMBER}% cold")


def write_variant(case: "Case") -> str:
    parts = (
        case.rate and f"{case.rate:g}/s",
        case.mode,
        case.replay_speed and ("replay" if case.replay_speed == 1 else f"replay at {case.replay_speed:g}x"),
        case.synchronous and "synchronous",
        case.lifecycle_only and "lifecycle only",
        case.cold_share and f"{100 * case.cold_share:g}% cold",
        case.search_role,
    )
    return ", ".join(part for part in parts if part)


def read_variant(kind: ScenarioKind, variant: str) -> dict[str, Any]:
    """The fields that it states. A file may give any text, so what the scenario does not have is ignored."""
    facts: dict[str, Any] = {}
    for part in map(str.strip, variant.split(",")):
        if part in kind.modes:
            facts["mode"] = part
        elif kind.real_commands and part == "lifecycle only":
            facts["lifecycle_only"] = True
        elif kind.load is Load.RATE and (rate := _RATE.fullmatch(part)):
            facts["rate"] = min(_MOST, float(rate[1]))
        elif kind.load is Load.IN_FLIGHT:
            facts |= _of_rollouts(part)
    return facts


def _of_rollouts(part: str) -> dict[str, Any]:
    if replay := _REPLAY.fullmatch(part):
        return {"replay_speed": min(_MOST, max(1, float(replay[1] or 1)))}
    if cold := _COLD.fullmatch(part):
        return {"cold_share": min(1, float(cold[1]) / 100)}
    if part in tuple(SearchRole):
        return {"search_role": part}
    return {"synchronous": True} if part == "synchronous" else {}
