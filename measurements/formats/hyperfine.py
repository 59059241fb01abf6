"""Read hyperfine's `--export-json`, 1.x and 2.0. Command lines can hold secrets, and are not kept."""

import re
from collections.abc import Callable, Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from measurements.errors import InputError
from measurements.formats.checks import MAX_NUMBER, one_of, parse
from measurements.formats.document import RunDocument
from measurements.formats.identity import id_from_content
from measurements.formats.notation import read_moment
from measurements.samples import METRICS, Sample, Status
from measurements.scenarios import PLAIN_SCENARIOS

# 1.x puts a name given with -n where the command would be. One word has no argument, variable or address.
PLAIN_WORD = re.compile(r"\w[\w.+-]{0,39}")

Seconds = Annotated[float, Field(ge=0, le=MAX_NUMBER / 1000, strict=True, allow_inf_nan=False)]


class _Time(BaseModel):
    value: Seconds
    unit: Literal["second"] = "second"


class _Measurement(BaseModel):
    time_wall_clock: _Time
    exit_code: int | None = 0


class _Result(BaseModel):
    command: str = ""
    # Version 1.x. Exit codes came with 1.12, and are null where a signal ended the command.
    times: list[Seconds] = Field(default_factory=list, fail_fast=True)
    exit_codes: list[int | None] | None = None
    # Version 2.0.
    name: str | None = None
    measurements: list[_Measurement] = Field(default_factory=list, fail_fast=True)


class _Metadata(BaseModel):
    start_time: str | None = None


class _File(BaseModel):
    schema_version: Literal[1, 2] = 1
    metadata: _Metadata = _Metadata()
    results: list[_Result] = Field(fail_fast=True)


def read_hyperfine(
    content: object, metric: str, names: Sequence[str], spelled: Callable[[str], str]
) -> RunDocument:
    file = parse(_File, "hyperfine", content)
    if not metric:
        raise InputError(f"hyperfine does not say what it timed, so {spelled('metric')} is required")
    one_of("metric", metric, METRICS)
    names = names or [name for result in file.results if (name := _given_name(result))]
    if len(names) != len(file.results):
        raise InputError(
            f"{spelled('backend')} must name each of the {len(file.results)} results, in order; "
            "a command line can contain secrets, so it is never used as a name"
        )
    outcomes = [_outcomes(number, result) for number, result in enumerate(file.results, 1)]
    run = {
        # From the file alone, so that other names or another metric do not store it a second time.
        "id": id_from_content("hyperfine", (_samples(each, "") for each in outcomes)),
        "started_at": read_moment("start_time", file.metadata.start_time or ""),
        "conditions": {"suite": "hyperfine"},
        "participants": [
            {
                "name": name,
                "series": [{"scenario": PLAIN_SCENARIOS["warm"], "samples": _samples(each, metric)}],
            }
            for name, each in zip(names, outcomes, strict=True)
        ],
    }
    return parse(RunDocument, "hyperfine", run)


def _given_name(result: _Result) -> str | None:
    if result.name and result.name != result.command:
        return result.name
    return result.command if PLAIN_WORD.fullmatch(result.command) else None


def _outcomes(number: int, result: _Result) -> list[tuple[float, int | None]]:
    if result.measurements:
        return [(each.time_wall_clock.value, each.exit_code) for each in result.measurements]
    if not result.times:
        raise InputError(f"result {number} has no times or measurements, and its mean alone is not enough")
    codes = [0] * len(result.times) if result.exit_codes is None else result.exit_codes
    if len(codes) != len(result.times):
        raise InputError(f"result {number} has {len(result.times)} times but {len(codes)} exit codes")
    return list(zip(result.times, codes, strict=True))


def _samples(outcomes: list[tuple[float, int | None]], metric: str) -> list[Sample]:
    samples = []
    for trial, (seconds, code) in enumerate(outcomes):
        # To the nanosecond, which drops only the noise of the multiplication.
        ms = round(abs(seconds) * 1000, 6)
        if code == 0:
            samples.append(Sample(trial, metric, duration_ms=ms))
        else:
            error = "ended by a signal" if code is None else f"exit status {code}"
            samples.append(Sample(trial, metric, Status.FAILED, error=error, lost_ms=ms))
    return samples
