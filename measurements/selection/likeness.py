"""Whether results of different runs may be ranked together, and what differs between them."""

import json
from collections.abc import Sequence
from uuid import UUID

from measurements.models import Participant
from measurements.recorded.conditions import Conditions

Differences = dict[str, tuple[str, str]]
"""One side's value and the other's, by the name of the condition."""

UNKNOWN = "none recorded"
LINK = "link"
# Format 1 recorded no settings. Its `quick` and `standard` suites left every one at its default.
_SUITES_OF_DEFAULTS = (
    "",
    "sha256:4c44eb1e7e6880766f2aa09812c8552c7bb7c5b307adf8ea90d06bedc4ab57e5",
    "sha256:19dd01b701ad1ae0d7a7a3e72863d279171b91658fb360254f3ce3f7e8a0f618",
)


def differences(a: Participant, b: Participant, scenario: str | None) -> Differences:
    """What forbids ranking the two together. Without a scenario, no settings are compared."""
    if a.run_id == b.run_id:
        return {}
    ours, theirs = a.run.conditions, b.run.conditions
    found = _unequal(_place(a, ours), _place(b, theirs))
    if not ours.host.name and not theirs.host.name:
        found["host"] = (UNKNOWN, UNKNOWN)
    if not a.facts.own_image and not b.facts.own_image:
        found |= _unequal(_image(ours), _image(theirs))
    return found | (_unlike_settings(ours, theirs, scenario) if scenario else {})


def group_alike(participants: Sequence[Participant], scenario: str) -> list[list[Participant]]:
    """Those that may be ranked together. A run is never split, and a group's first stands for it."""
    by_run: dict[UUID, list[Participant]] = {}
    # A backend with its own image agrees with any image, so it must not be the one that others are held to.
    for participant in sorted(participants, key=lambda each: each.facts.own_image):
        by_run.setdefault(participant.run_id, []).append(participant)
    groups: list[list[Participant]] = []
    for run_mates in by_run.values():
        if alike := [group for group in groups if not differences(group[0], run_mates[0], scenario)]:
            max(alike, key=len).extend(run_mates)
        else:
            groups.append(run_mates)
    return groups


def changed_conditions(a: Participant, b: Participant, scenario: str) -> Differences:
    """All that differs, whether or not it forbids a ranking. Load and seed always do, and are left out."""
    if a.run_id == b.run_id:
        return {}
    changes = differences(a, b, scenario) | _unequal(_other_conditions(a), _other_conditions(b))
    return {name: (ours, theirs) for name, (ours, theirs) in changes.items() if ours != theirs}


def _place(participant: Participant, conditions: Conditions) -> dict[str, object]:
    host = conditions.host
    return {
        "section": participant.run.section.value,
        "host": host.name,
        "CPU": host.cpu,
        "cores": host.cores,
        "memory (MiB)": host.memory_mb,
        "kernel": host.kernel,
        "CPUs asked": conditions.cpus_asked,
        "sandbox memory asked (MiB)": conditions.memory_mb_asked,
    }


def _image(conditions: Conditions) -> dict[str, object]:
    return {"image": _known_by_digest(conditions.image, conditions.image_digest), LINK: conditions.link}


def _suite(conditions: Conditions) -> dict[str, object]:
    return {"suite": _known_by_digest(conditions.suite, conditions.suite_digest)}


def _unlike_settings(a: Conditions, b: Conditions, scenario: str) -> Differences:
    ours, theirs = _settings(a, scenario), _settings(b, scenario)
    if ours is None or theirs is None:
        return {} if a.suite_digest == b.suite_digest else _unequal(_suite(a), _suite(b))
    return _unequal(ours, theirs, missing="the default")


def _settings(conditions: Conditions, scenario: str) -> dict[str, object] | None:
    """None where only the suite's digest is known."""
    if conditions.scenario_settings is None:
        return {} if conditions.suite_digest in _SUITES_OF_DEFAULTS else None
    return {f"{scenario} {key}": text for key, text in conditions.scenario_settings.get(scenario, {}).items()}


def _other_conditions(participant: Participant) -> dict[str, object]:
    conditions, facts = participant.run.conditions, participant.facts
    return {
        **_suite(conditions),
        **_image(conditions),
        "origin": participant.run.origin,
        "envtax version": conditions.envtax_version,
        "driver": participant.driver,
        "backend version": facts.version,
        "emulated CPU": facts.emulated_cpu,
        "own image": facts.own_image,
        "remote": facts.remote,
        "declared hardware": facts.hardware,
        "CPUs seen": facts.cpus_seen,
        "sandbox memory seen (MiB)": facts.memory_mb_seen,
        "treatment": ", ".join(participant.treatments),
        **{f"option {key}": value for key, value in sorted(participant.options.items())},
    }


def _known_by_digest(name: str, digest: str) -> str:
    return f"{name} {digest.removeprefix('sha256:')[:12]}".strip()


def _unequal(ours: dict[str, object], theirs: dict[str, object], missing: str = UNKNOWN) -> Differences:
    def text(value: object) -> str:
        if value is None or value == "":
            return missing
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    unequal = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
    return {name: (text(ours.get(name)), text(theirs.get(name))) for name in unequal}
