"""The columns of both CSV files. Scripts depend on their names and order, so new ones go last."""

from collections.abc import Mapping
from functools import cache, partial, reduce
from typing import Any

from measurements.models import Participant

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
ALL_OF_RUN = OF_RUN | {
    name: f"conditions.{name}" for name in ("cpus_asked", "memory_mb_asked", "scenario_settings", "tasks")
}
ALL_OF_BACKEND = OF_BACKEND | {
    name: f"facts.{name}" for name in ("cpus_seen", "memory_mb_seen", "treatments", "isolation")
}

# The stretches of a sample's own cells that never need quotes, so that a database can write them.
TIMING = ("trial", "metric", "started_at", "duration_ms", "status")
COSTS = ("round", "lost_ms", "bytes_fetched")
EXTRAS = ("bytes_published", "late_ms", "memory_bytes", "reward")
LAST = (
    *("host_busy", "age_ms", "waited_ms", "batch"),
    *("peak_memory_bytes", "cpu_seconds", "bytes_written", "exit_code"),
)

FORMAT_1_SAMPLE_COLUMNS = (
    *("run", "backend", "origin", "scenario", "concurrency", *TIMING, "error", "cache", "variant"),
    *(*COSTS, *MAIN_CONDITIONS, *EXTRAS, "trial_image", *MORE_CONDITIONS, *OF_BACKEND, "not_supported"),
)
SAMPLE_COLUMNS = (
    *FORMAT_1_SAMPLE_COLUMNS,
    *("cpus_asked", "memory_mb_asked", "scenario_settings", "cpus_seen", "memory_mb_seen", "treatments"),
    *("warm_up_error", "trial_cache", "trial_host", *LAST, "tasks", "isolation"),
)


def values_of(participant: Participant) -> dict[str, Any]:
    """The columns that describe it and its run."""
    run = participant.run
    row = {"run": run.id, "backend": participant.name, "origin": run.origin}
    for source, columns in ((run, ALL_OF_RUN), (participant, ALL_OF_BACKEND)):
        part_of = cache(partial(getattr, source))  # `conditions` and `facts` are parsed each time
        for column, path in columns.items():
            part, *names = path.split(".")
            row[column] = reduce(getattr, names, part_of(part))
    return row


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
