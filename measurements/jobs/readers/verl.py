"""verl's file logger: a line of JSON for each training step, with totals and no rollouts."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from measurements.errors import InputError
from measurements.formats.text_file import parse_json
from measurements.jobs.readers.documents import LogFile, Seconds, shaped
from measurements.jobs.rollout import Rollout, Span, StepTotals, key_of

NAME = "verl"
ADVICE = {
    **dict.fromkeys(
        ("startup", "verify", "teardown"),
        "verl counts a sandbox only inside tool calls. Write a spans CSV from your agent loop.",
    ),
    **dict.fromkeys(("model", "exec"), "verl logs these only for rollouts that use its agent loop."),
}

_START = re.compile(rb'\{\s*"(step|data)"\s*:')
_LOOP = "timing_s/agent_loop"


class _Timings(Struct):
    step: Seconds | None = field(default=None, name="timing_s/step")
    rollouts: Seconds | None = field(default=None, name="timing_s/gen")
    mean_model: Seconds | None = field(default=None, name=f"{_LOOP}/generate_sequences/mean")
    longest_model: Seconds | None = field(default=None, name=f"{_LOOP}/generate_sequences/max")
    mean_tools: Seconds | None = field(default=None, name=f"{_LOOP}/tool_calls/mean")
    model: Seconds | None = field(default=None, name=f"{_LOOP}/slowest/generate_sequences")
    tools: Seconds | None = field(default=None, name=f"{_LOOP}/slowest/tool_calls")
    score: Seconds | None = field(default=None, name=f"{_LOOP}/slowest/compute_score")
    messages: Seconds | None = field(default=None, name="num_turns/mean")


class _Line(Struct):
    step: int
    data: _Timings


def starts_like_one(start: bytes) -> bool:
    return bool(_START.match(start)) and b'"data"' in start


def read(file: LogFile) -> Iterator[Rollout]:
    has_steps = False
    for number, text in enumerate(file.content().splitlines(), 1):
        try:
            line: Any = shaped(parse_json(text), _Line) if text.strip() else None
        except InputError as error:
            file.skip(f"line {number}: {str(error).removeprefix('line 1: ')}")
            continue
        # A line of validation results has no timings.
        if line and line.data.step is not None and line.data.rollouts is not None:
            has_steps = True
            yield _slowest_rollout(line.step, line.data, line.data.step, line.data.rollouts)
    if not has_steps:
        raise InputError("no line of this verl log has both timing_s/step and timing_s/gen")


def _slowest_rollout(number: int, timed: _Timings, step_seconds: float, rollout_seconds: float) -> Rollout:
    model, tools = timed.model, timed.tools
    if model is None:  # older versions; the slowest rollout took at least as long as the mean one
        model, tools = timed.mean_model, timed.mean_tools
    spans = [Span("model", model), Span("exec", tools), Span("verify", timed.score)]
    explained = sum(span.seconds or 0 for span in spans)
    total = max(rollout_seconds, explained)
    longest_model = min(total, max(timed.longest_model or 0, model or 0))
    return Rollout(
        format=NAME,
        key=key_of(NAME, number, step_seconds, rollout_seconds),
        name=f"step {number}",
        spans=[*(span for span in spans if span.seconds is not None), Span("unknown", total - explained)],
        total=total,
        turns=(timed.messages or 0) / 2,  # it counts both sides of the conversation
        step=StepTotals(max(0, step_seconds - total), longest_model, timed.mean_model),
    )
