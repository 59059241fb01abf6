"""Inspect's logs: JSON, and `.eval`, which is a zip with a JSON file for each sample."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from itertools import compress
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
    finite,
    require_parsable,
    shaped,
)
from measurements.jobs.readers.elapsed import SLACK_SECONDS, elapsed
from measurements.jobs.readers.inspect_events import Logged, Transcript
from measurements.jobs.rollout import Rollout, key_of, label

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
_OF_SCORING = ("scorers", "scorer", "score", "score_edit")


class _Score(Struct):
    value: Any = None


class _Error(Struct):
    message: str = ""


class _Sample(Struct):
    id: int | str
    epoch: int = 1
    uuid: str | None = None
    sandbox: Any = None
    events: list[Logged] = []
    attachments: dict[str, Any] = {}
    scores: dict[str, _Score] | None = None
    error: _Error | None = None
    error_retries: list[Any] | None = None
    total_time: Seconds | None = None
    completed_at: datetime | None = None


class _Eval(Struct):
    task: str
    run_id: str = ""
    eval_set_id: str | None = None
    task_id: str = ""
    model: str = ""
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
        rollout = _rollout(sample := load(), of)
    except InputError as error:
        file.skip(f"{name}: {error}")
        return
    # Without a UUID, one run's samples for several models or task arguments have the same key.
    marks = (sample.uuid, of.run_id, of.task_id, rollout.started)
    for each in file.twins.unless_copy(rollout, file.path, [(of.model, rollout.total, *marks)] * any(marks)):
        if sample.error_retries:
            file.retried[each.key] = len(sample.error_retries)
        yield each


def _rollout(sample: _Sample, of: _Eval) -> Rollout:
    clock, backend = Clock(), _sandbox_type(sample.sandbox or of.sandbox)
    has_sandbox, logged = backend != NO_SANDBOX, sample.events
    transcript = Transcript(logged, sample.attachments, clock, has_sandbox)
    ended = clock(sample.completed_at) if sample.completed_at else None
    if ended is None and sample.total_time and transcript.ready is not None:
        ended = transcript.ready + sample.total_time  # which counts from the end of `init`
    if ended is not None and len(logged := _until(ended, logged, clock)) < len(sample.events):
        transcript = Transcript(logged, sample.attachments, clock, has_sandbox)
    events = transcript.events
    moments = [clock(moment) for each in logged for moment in (each.timestamp, each.completed) if moment]
    spans, started, total = [], None, None
    if moments:
        started, last = min(moments), max(*moments, *(each.end or 0 for each in events), 0)
        ended = max(last, ended or last)
        # Between a sample's last event and its end, Inspect removes the sandbox. Scoring it again
        # may have replaced the events of the scorer that ran in that time.
        has_all_events = len(logged) == len(sample.events) or any(each.type == "scorer" for each in logged)
        if ended > last and transcript.ready is not None and has_sandbox and has_all_events:
            events.append(Event(last, ended, "teardown"))
        clock.require_steady(started, ended)
        total, spans = elapsed(started, ended, "the sample"), end_to_end(events, started, ended)
    never_began = not any(each.type in ("solver", "solvers") for each in sample.events)
    run = of.eval_set_id or of.run_id
    score = next(iter(sample.scores.values())).value if sample.scores else None
    return Rollout(
        format=NAME,
        key=key_of(NAME, sample.uuid or (of.run_id, of.task, sample.id, sample.epoch)),
        name=label(f"{of.task} {sample.id}, epoch {sample.epoch}"),
        spans=spans,
        total=total,
        started=started,
        turns=transcript.turns,
        task=label(f"{of.task} {sample.id}"),
        backend=backend,
        reward=finite(_GRADES.get(score, score) if isinstance(score, str) else score),
        failure="error" if sample.error else "",
        lost=sample.error is not None
        and has_sandbox
        and (never_began or bool(_OF_THE_SANDBOX.search(sample.error.message))),
        run=key_of(run) if run else "",
    )


def _until(ended: float, logged: list[Logged], clock: Clock) -> list[Logged]:
    """`inspect score` adds events long after a sample has ended. They are no part of its time."""
    is_late = [clock(each.completed or each.timestamp) > ended + SLACK_SECONDS for each in logged]
    late = list(compress(logged, is_late))
    if late and any(each in _OF_SCORING for each in (late[0].event, late[0].type, late[0].name)):
        return [each for each, its in zip(logged, is_late, strict=True) if not its]
    if any(each.event in ("model", "sandbox", "tool", "span_end", "step") for each in late):
        raise InputError("the sample ends before one of its events does; did the clock change?")
    return logged


def _sandbox_type(sandbox: object) -> str:
    match sandbox:
        case {"type": str(name)} | [str(name), *_] | str(name):
            return label(name)
    return NO_SANDBOX
