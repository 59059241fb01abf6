"""The report of a mini-swe-agent or SWE-agent batch. It alone lists the rollouts that never started."""

from collections.abc import Iterator
from contextlib import suppress

import yaml
from msgspec import Struct

from measurements.errors import InputError
from measurements.jobs.readers import mini_swe_agent, swe_agent
from measurements.jobs.readers.documents import LogFile, shaped
from measurements.jobs.rollout import Rollout, key_of, label

_OF_SWE_AGENT = "run_batch_exit_statuses.yaml"
# mini-swe-agent starts a report each time that a batch is run, and names it by the time.
_OF_MINI_SWE_AGENT = "exit_statuses_*.yaml"
_UNCAUGHT = "Uncaught "
_OF_THE_AGENT = ("Submitted", "LimitsExceeded", "TimeExceeded", "RepeatedFormatError")


class _Report(Struct):
    instances_by_exit_status: dict[str, list[str]]


def starts_like_one(text: bytes) -> bool:
    return text.startswith(b"instances_by_exit_status:")


def read(file: LogFile) -> Iterator[Rollout]:
    is_mini = not file.path.name.endswith(_OF_SWE_AGENT)
    tool, suffix = (mini_swe_agent.NAME, "traj.json") if is_mini else (swe_agent.NAME, "traj")
    run_again = _in_later_reports(file) if is_mini else set()
    gone = [
        (name, status)
        for name, status in _statuses(file)
        if name in run_again or not _has_trajectory(file, label(name), suffix)
    ]
    # Once trajectories have been moved away, a missing one no longer shows that a rollout never started.
    are_moved = any(_proves_a_start(status, is_mini) for name, status in gone if name not in run_again)
    unread = 0
    for name, status in gone:
        key = key_of(tool, file.path.name, name)
        is_clear = status in mini_swe_agent.FAILED_STARTS or not (are_moved or name in run_again)
        if is_clear:
            rollout = Rollout(format=tool, key=key, name=label(name), spans=[], task=label(name))
            rollout.failure = label(status.removeprefix(_UNCAUGHT))
            # A sandbox's errors are uncaught in SWE-agent. In mini-swe-agent, only earlier errors are.
            rollout.lost = status.startswith(_UNCAUGHT) != is_mini
            yield from file.twins.unless_copy(rollout, file.path, [file.path.name] * is_mini)
        elif name in run_again:
            file.retried[key] = int(not _proves_a_start(status, is_mini))
        else:
            unread += 1
    if unread:
        file.skip(f"it lists rollouts whose trajectories are not beside it: {unread:,}")


def _proves_a_start(status: str, is_mini: bool) -> bool:
    return status in _OF_THE_AGENT if is_mini else not status.startswith(_UNCAUGHT)


def _statuses(file: LogFile) -> list[tuple[str, str]]:
    """Each instance, with its status."""
    try:
        # This loader reads every value as text, even an instance named 007.
        document = yaml.load(file.content(), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        raise InputError("this is not valid YAML, or is still being written") from None
    by_status = shaped(document, _Report).instances_by_exit_status
    return [(name, status) for status, names in by_status.items() for name in names]


def _in_later_reports(file: LogFile) -> set[str]:
    """Running an instance again replaces its trajectory."""
    names = set()
    for path in file.path.parent.glob(_OF_MINI_SWE_AGENT):
        if path.name > file.path.name and path.is_file():
            with suppress(InputError):  # it is named when it is read in its turn
                names |= {name for name, _ in _statuses(file.beside(path.name))}
    return names


def _has_trajectory(file: LogFile, name: str, suffix: str) -> bool:
    with suppress(OSError):
        return any(file.beside(f"{folder}{name}.{suffix}").path.is_file() for folder in (f"{name}/", ""))
    return False
