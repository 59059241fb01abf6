"""The columns of both CSV files. Scripts depend on their names and order, so new ones go last."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

from measurements.models import Participant, Run

# Where each condition lives. The paths hold for a stored run and for its document alike.
MAIN_CONDITIONS = {
    "host": "conditions.host.name",
    "image": "conditions.image",
    "link": "conditions.link",
    "suite": "conditions.suite",
}
MORE_CONDITIONS = {
    "cpu": "conditions.host.cpu",
    "cores": "conditions.host.cores",
    "memory_mb": "conditions.host.memory_mb",
    "kernel": "conditions.host.kernel",
    "suite_digest": "conditions.suite_digest",
    "image_digest": "conditions.image_digest",
    "run_status": "status",
    "run_date": "started_at",
    "credit": "credit",
}
OF_RUN = MAIN_CONDITIONS | MORE_CONDITIONS
OF_BACKEND = {
    "family": "family",
    "system": "system",
    "backend_version": "facts.version",
    "emulated_cpu": "facts.emulated_cpu",
    "own_image": "facts.own_image",
    "remote": "facts.remote",
    "first_use": "facts.first_use",
}
# In the samples CSV alone, so that an imported run is ranked and marked as it was where it was measured.
ASKED_OF_RUN = {
    "cpus_asked": "conditions.cpus_asked",
    "memory_mb_asked": "conditions.memory_mb_asked",
    "scenario_settings": "conditions.scenario_settings",
}
GIVEN_TO_BACKEND = {
    "cpus_seen": "facts.cpus_seen",
    "memory_mb_seen": "facts.memory_mb_seen",
    "treatments": "facts.treatments",
}
TASKS_OF_RUN = {"tasks": "conditions.tasks"}
ISOLATION_OF_BACKEND = {"isolation": "facts.isolation"}

FORMAT_1_SAMPLE_COLUMNS = (
    *("run", "backend", "origin", "scenario", "concurrency"),
    *("trial", "metric", "started_at", "duration_ms", "status", "error", "cache", "variant"),
    *("round", "lost_ms", "bytes_fetched"),
    *MAIN_CONDITIONS,
    *("bytes_published", "late_ms", "memory_bytes", "reward", "trial_image"),
    *MORE_CONDITIONS,
    *OF_BACKEND,
    "not_supported",
)
SAMPLE_COLUMNS = (
    *FORMAT_1_SAMPLE_COLUMNS,
    *ASKED_OF_RUN,
    *GIVEN_TO_BACKEND,
    *("warm_up_error", "trial_cache", "trial_host", "host_busy", "age_ms", "waited_ms", "batch"),
    *("peak_memory_bytes", "cpu_seconds", "bytes_written", "exit_code"),
    *TASKS_OF_RUN,
    *ISOLATION_OF_BACKEND,
)


def values_of(source: Run | Participant, columns: Mapping[str, str]) -> tuple[Any, ...]:
    return tuple(attrgetter(path)(source) for path in columns.values())


def nested(row: Mapping[str, object], columns: Mapping[str, str]) -> dict[str, Any]:
    """The reverse of `values_of`: a row's filled cells, each at its path."""
    tree: dict[str, Any] = {}
    for column, path in columns.items():
        if row[column] not in (None, ""):
            *parents, leaf = path.split(".")
            branch = tree
            for parent in parents:
                branch = branch.setdefault(parent, {})
            branch[leaf] = row[column]
    return tree
