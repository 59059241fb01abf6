"""What was different when two results from different runs were taken."""

import json

from measurements.models import Participant, Run

UNKNOWN = "none recorded"


def may_rank_together(a: Run, b: Run) -> bool:
    """Two runs that record no host do not thereby agree on it."""
    return a == b or (bool(a.conditions.host.name) and not a.conditions.differences(b.conditions))


def changed_conditions(a: Participant, b: Participant) -> dict[str, tuple[str, str]]:
    """A's and B's value of each condition that differs. Load and seed always do, and are left out."""
    if a.run == b.run:
        return {}
    ours, theirs = _other_conditions(a), _other_conditions(b)
    changes = a.run.conditions.differences(b.run.conditions)
    for name in ours | theirs:
        if ours.get(name) != theirs.get(name):
            changes[name] = (_as_text(ours.get(name)), _as_text(theirs.get(name)))
    return changes


def _other_conditions(participant: Participant) -> dict[str, object]:
    conditions, facts = participant.run.conditions, participant.facts
    return {
        "origin": participant.run.origin,
        "envtax version": conditions.envtax_version,
        "CPUs asked": conditions.cpus_asked,
        "sandbox memory asked (MiB)": conditions.memory_mb_asked,
        "driver": participant.driver,
        "backend version": facts.version,
        "emulated CPU": facts.emulated_cpu,
        "own image": facts.own_image,
        "remote": facts.remote,
        "declared hardware": facts.hardware,
        "CPUs seen": facts.cpus_seen,
        "sandbox memory seen (MiB)": facts.memory_mb_seen,
        **{f"option {key}": value for key, value in sorted(participant.options.items())},
    }


def _as_text(value: object) -> str:
    if value is None or value == "":
        return UNKNOWN
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
