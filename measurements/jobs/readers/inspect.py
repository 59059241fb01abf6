"""Inspect's logs: JSON, and `.eval`, which is a zip with a JSON file for each sample."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import Any

from msgspec import Struct

from measurements.errors import InputError
from measurements.formats.text_file import parse_json
from measurements.jobs.archives import DAMAGE, ZipFile, require_within_limit
from measurements.jobs.overlaps import Event, end_to_end
from measurements.jobs.readers.documents import (
    Clock,
    LogFile,
    Seconds,
    exit_code,
    finite,
    require_parsable,
    shaped,
)
from measurements.jobs.rollout import Rollout, command_text, key_of, label

NAME = "Inspect"
ADVICE = {
    **dict.fromkeys(
        ("startup", "exec", "teardown"),
        "Versions of Inspect since spring 2025 record these for tasks that have a sandbox.",
    ),
    "model": "Use a version of Inspect that times its model calls.",
    "verify": "No sample was scored.",
}
NO_SANDBOX = "no sandbox"

_HEADERS = ("header.json", "_journal/start.json")
# Each model call repeats the conversation so far, so these compress far better than other logs.
_MOST_TIMES_LARGER = 2000
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_OF_THE_SANDBOX = re.compile(r"sandbox|docker|container|\bpods?\b", re.IGNORECASE)
_ATTACHED = "attachment://"


class _Event(Struct):
    event: str
    timestamp: datetime
    completed: datetime | None = None
    id: Any = None
    name: Any = None
    type: Any = None
    action: Any = None
    cmd: Any = None
    result: Any = None
    output: Any = None


class _Score(Struct):
    value: Any = None


class _Error(Struct):
    message: str = ""


class _Sample(Struct):
    id: int | str
    epoch: int = 1
    uuid: str | None = None
    sandbox: Any = None
    events: list[_Event] = []
    attachments: dict[str, Any] = {}
    scores: dict[str, _Score] | None = None
    error: _Error | None = None
    total_time: Seconds | None = None
    completed_at: datetime | None = None


class _Eval(Struct):
    task: str
    run_id: str = ""
    sandbox: Any = None


class _Log(Struct):
    eval: _Eval
    samples: list[Any] | None = None


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("eval"), dict) and "version" in document


def is_eval(archive: ZipFile) -> bool:
    return not set(_HEADERS).isdisjoint(archive.namelist())


def read(document: Any, file: LogFile) -> Iterator[Rollout]:
    log = shaped(document, _Log)
    if not log.samples:
        raise InputError("this Inspect log has no samples; run the evaluation without --no-log-samples")
    for number, sample in enumerate(log.samples, 1):
        yield from _unless_broken(f"sample {number}", partial(shaped, sample, _Sample), log.eval, file)


def read_eval(archive: ZipFile, file: LogFile) -> Iterator[Rollout]:
    require_within_limit(
        sum(each.file_size for each in archive.infolist()), _MOST_TIMES_LARGER * file.path.stat().st_size
    )

    def member(name: str, shape: type[Any]) -> Any:
        require_parsable(archive.getinfo(name).file_size)
        try:
            return shaped(parse_json(archive.read(name)), shape)
        except DAMAGE as error:
            raise InputError(f"it cannot be unpacked ({error})") from None

    names = dict.fromkeys(archive.namelist())  # a sample that was run again is there twice
    log = member(next(name for name in _HEADERS if name in names), _Log)
    if _HEADERS[0] not in names:
        file.skip("the evaluation has not ended, so its running samples are not in it")
    for name in names:
        if name.startswith("samples/") and name.endswith(".json"):
            yield from _unless_broken(label(name), partial(member, name, _Sample), log.eval, file)


def _unless_broken(name: str, load: Callable[[], _Sample], of: _Eval, file: LogFile) -> Iterator[Rollout]:
    try:
        yield _rollout(load(), of)
    except InputError as error:
        file.skip(f"{name}: {error}")


def _rollout(sample: _Sample, of: _Eval) -> Rollout:
    clock, backend = Clock(), _sandbox_type(sample.sandbox or of.sandbox)
    events, ready = _events(sample, clock, has_sandbox=backend != NO_SANDBOX)
    moments = [
        clock(moment) for each in sample.events for moment in (each.timestamp, each.completed) if moment
    ]
    started = total = None
    if moments:
        started, last = min(moments), max(*moments, *(each.end or 0 for each in events), 0)
        ended = last
        if sample.completed_at:
            ended = max(last, clock(sample.completed_at))
        elif sample.total_time and ready:
            ended = max(last, ready + sample.total_time)  # which counts from the end of `init`
        # Between a sample's last event and its end, Inspect removes the sandbox.
        if ended > last and ready and backend != NO_SANDBOX:
            events.append(Event(last, ended, "teardown"))
        total = ended - started
    turns = sum(each.event == "model" for each in sample.events)
    never_began = not any(each.type in ("solver", "solvers") for each in sample.events)
    score = next(iter(sample.scores.values())).value if sample.scores else None
    return Rollout(
        format=NAME,
        key=key_of(NAME, sample.uuid or (of.run_id, of.task, sample.id, sample.epoch)),
        name=label(f"{of.task} {sample.id}, epoch {sample.epoch}"),
        spans=end_to_end(events, started, ended) if started is not None else [],
        total=total,
        started=started,
        turns=turns,
        task=label(f"{of.task} {sample.id}"),
        backend=backend,
        reward=finite(_GRADES.get(score, score) if isinstance(score, str) else score),
        failure="error" if sample.error else "",
        lost=sample.error is not None
        and backend != NO_SANDBOX
        and (never_began or bool(_OF_THE_SANDBOX.search(sample.error.message))),
    )


def _events(sample: _Sample, clock: Clock, has_sandbox: bool) -> tuple[list[Event], float | None]:
    """With the end of `init`. Older logs have `step` events in place of spans."""
    events, ready = [], None
    open_parts: dict[str, tuple[str, float]] = {}
    for each in sample.events:
        start, end = clock(each.timestamp), clock(each.completed) if each.completed else None
        if end is not None and end < start:
            raise InputError(f"a {label(each.event)} event ends before it starts; did the clock change?")
        part = str(each.name if each.event == "step" else each.id)
        if each.event == "model":
            # Some versions write only how long the call took.
            took = finite(each.output.get("time")) if isinstance(each.output, dict) else None
            ends = end if end is not None or took is None else start + max(0, took)
            events.append(Event(start, ends, "model"))
        elif each.event == "sandbox":
            within = {phase for phase, _ in open_parts.values()}
            phase = "setup" if "startup" in within else "verify" if within else "exec"
            events.append(Event(start, end, phase, _command(each, sample), exit_code(each.result)))
        elif each.event == "span_begin" or (each.event, each.action) == ("step", "begin"):
            if each.type == "scorer" or (each.name == "init" and each.type in (None, "init")):
                open_parts[part] = ("verify" if each.type == "scorer" else "startup", start)
        elif each.event in ("span_end", "step") and part in open_parts:
            phase, began = open_parts.pop(part)
            ready = start if phase == "startup" else ready
            if start >= began and (has_sandbox or phase == "verify"):
                events.append(Event(began, start, phase))
    return events, ready


def _command(event: _Event, sample: _Sample) -> str:
    text = event.cmd
    if isinstance(text, str) and text.startswith(_ATTACHED):
        text = sample.attachments.get(text.removeprefix(_ATTACHED))
    return command_text(text) if isinstance(text, str) else ""


def _sandbox_type(sandbox: object) -> str:
    match sandbox:
        case {"type": str(name)} | [str(name), *_] | str(name):
            return label(name)
    return NO_SANDBOX
