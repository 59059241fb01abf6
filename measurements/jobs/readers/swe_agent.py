"""SWE-agent's trajectories. They time each command, and nothing else."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct

from measurements.errors import InputError
from measurements.formats.text_file import parse_json
from measurements.jobs.readers.documents import LogFile, Seconds, shaped
from measurements.jobs.rollout import Rollout, Span, command_text, key_of, label

NAME = "SWE-agent"
ADVICE = {
    **dict.fromkeys(
        ("startup", "model", "verify", "teardown"),
        "SWE-agent times only its commands. Run it through Harbor, or write a spans CSV.",
    ),
    "exec": "Older versions of SWE-agent record no times. Use version 1 or later.",
}
_TIMED_OUT = re.compile(r"The command '.*' was cancelled because it took more than", re.DOTALL)
_LOST = ("exit_environment_error", "exit_environment")


class _Step(Struct):
    action: str | None = None
    execution_time: Seconds | None = None
    response: Any = None
    observation: Any = None


class _Info(Struct):
    exit_status: str | None = None


class _Trajectory(Struct):
    trajectory: list[_Step]
    info: _Info | None = None
    replay_config: Any = None


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("trajectory"), list) and "info" in document


def read(document: Any, file: LogFile) -> Iterator[Rollout]:
    trajectory = shaped(document, _Trajectory)
    steps = trajectory.trajectory
    if steps and not (steps[0].execution_time or (trajectory.info and trajectory.info.exit_status)):
        # With no first time it is known by all of its commands, so it would count again once it had more.
        raise InputError("the rollout has no exit status: it is still running, or was killed")
    marks = [(step.action, step.execution_time or str(step.response)) for step in steps]
    yield from file.twins.unless_copy(_rollout(trajectory, file), file.path, marks)


def rollout_of(document: Any, file: LogFile) -> Rollout:
    return _rollout(shaped(document, _Trajectory), file)


def _rollout(trajectory: _Trajectory, file: LogFile) -> Rollout:
    steps, name = trajectory.trajectory, label(file.path.name.removesuffix(".json").removesuffix(".traj"))
    spans = []
    for step in steps:
        timed_out = isinstance(step.observation, str) and bool(_TIMED_OUT.match(step.observation))
        ran = Span("exec", step.execution_time, command_text(step.action or ""), timed_out=timed_out)
        spans += [Span("model", None), ran]
    # As in "submitted (exit_cost)".
    status = ((trajectory.info and trajectory.info.exit_status) or "").removeprefix("submitted").strip(" ()")
    backend, image = _deployment(trajectory.replay_config)
    first_time = steps[0].execution_time if steps else None
    return Rollout(
        format=NAME,
        key=key_of(NAME, name, first_time or [span.command for span in spans]),
        name=name,
        spans=spans,
        turns=len(steps),
        task=name,
        backend=backend,
        failure=label(status) if status.isidentifier() else "",
        lost=status in _LOST,
        keeps_shell=True,
        image=image,
    )


def _deployment(config: object) -> tuple[str, str]:
    """Its type and its image. Some versions save the configuration as JSON inside a string."""
    with suppress(InputError):
        match parse_json(config) if isinstance(config, str) else config:
            case {"env": {"deployment": {"type": str(kind)} as deployment}}:
                return label(kind), label(deployment.get("image") or "")
    return "", ""
