"""A start's calls, and its parts where the backend can tell them apart."""

from contextlib import suppress
from functools import partial

from workers.drivers.contract import AnyDriver
from workers.probes.timing.operation import Operation
from workers.probes.timing.proof import Proof
from workers.probes.timing.stopwatch import Call


def start_calls(driver: AnyDriver, name: str, proof: Proof | None) -> dict[str, Call]:
    """By the metric that ends with each. With no proof, the sandbox counts as started once it is created."""
    first: dict[str, Call] = {"schedule": partial(driver.schedule, name)} if driver.splits_starts else {}
    proving: Call = partial(driver.exec, name, proof.command) if proof else lambda: None
    return first | {"create": partial(driver.create, name), "startup": proving}


def with_parts(start: Operation, driver: AnyDriver, name: str) -> Operation:
    """Divides the time between `schedule` and `create` by the node's own account of its pull."""
    if driver.splits_starts:
        with suppress(Exception):  # an account that it will not give is no fault of the sandbox
            if (seconds := driver.pull_seconds(name)) is not None:
                scheduled_ns, created_ns, _ = start.timing.ended_ns
                on_node_ms = (created_ns - scheduled_ns) / 1e6
                pull_ms = min(1000 * seconds, on_node_ms)
                start.parts_ms = ({"pull": pull_ms} if pull_ms else {}) | {
                    "container_start": on_node_ms - pull_ms
                }
    return start
