"""Read a result file of ComputeSDK's benchmark. Its own summaries are trimmed, so only iterations count."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from measurements.errors import InputError
from measurements.formats.checks import MAX_NUMBER, parse, quote
from measurements.formats.document import RunDocument
from measurements.formats.identity import id_from_content
from measurements.formats.notation import read_moment
from measurements.samples import Family, Sample, Status
from measurements.scenarios import KINDS, PLAIN_SCENARIOS, Load

CREDIT = "ComputeSDK benchmarks, github.com/computesdk/benchmarks"

_Mode = Literal["sequential", "concurrent", "burst", "staggered"]


class _Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, allow_inf_nan=False)


class _Iteration(_Model):
    tti_ms: Annotated[float, Field(ge=0, le=MAX_NUMBER, strict=True)] | None = None
    error: str | None = None


class _Result(_Model):
    provider: str
    mode: _Mode | None = None
    concurrency: int | None = Field(default=None, ge=1)
    stagger_delay_ms: float | None = Field(default=None, ge=0)
    iterations: list[_Iteration] = Field(default_factory=list, fail_fast=True)
    skipped: bool | None = None
    skip_reason: str | None = None


class _File(_Model):
    timestamp: str | None = None
    results: list[_Result] = Field(fail_fast=True)


class _AnyResult(_Model):
    """What the results of all of ComputeSDK's benchmarks have in common."""

    mode: str | None = None
    iterations: list[dict[str, Any]] = Field(default_factory=list, fail_fast=True)


class _AnyFile(_Model):
    results: list[_AnyResult] = Field(fail_fast=True)


def read_computesdk(content: object) -> RunDocument:
    for result in parse(_AnyFile, "ComputeSDK", content).results:
        _refuse_other_benchmark(result)
    file = parse(_File, "ComputeSDK", content)
    started_at = read_moment("timestamp", file.timestamp or "")
    participants = [_participant(result) for result in file.results]
    timed = [
        (result, series["samples"])
        for result, each in zip(file.results, participants, strict=True)
        for series in each.get("series", ())
    ]
    if not timed:
        raise InputError("no provider has any iterations")
    # Format 1 left skipped providers out of the ID, and a file that it stored must not be stored twice.
    samples = [each for result, each in timed if not result.skipped] or [each for _, each in timed]
    run = {
        "id": id_from_content(
            (started_at and started_at.timestamp(), [each.provider for each in file.results]), samples
        ),
        "started_at": started_at,
        "credit": CREDIT,
        "conditions": {"suite": "ComputeSDK"},
        "participants": participants,
    }
    return parse(RunDocument, "ComputeSDK", run)


def _refuse_other_benchmark(result: _AnyResult) -> None:
    """Its browser and storage benchmarks write the same kind of file, with other timings."""
    keys = {key for iteration in result.iterations for key in iteration}
    has_other_mode = result.mode not in (None, *get_args(_Mode))
    if "ttiMs" not in keys and (has_other_mode or any(key.endswith("Ms") for key in keys)):
        benchmark = f"ComputeSDK's {quote(result.mode or '')}" if has_other_mode else "another ComputeSDK"
        raise InputError(
            f"this is from {benchmark} benchmark; envtax reads only sandbox results, which have ttiMs"
        )


def _participant(result: _Result) -> dict[str, Any]:
    participant = {
        "name": result.provider,
        "family": Family.REAL,
        "facts": {"remote": True, "own_image": True},
    }
    # A provider whose iterations all failed is also marked as skipped, and those failures count.
    if not result.iterations:
        return participant | {"problem": f"Skipped: {result.skip_reason or 'the file has no iterations'}"}
    case = _case(result)
    at_once = case.get("concurrency")
    samples = [
        _sample(trial, each, trial // at_once if at_once else None)
        for trial, each in enumerate(result.iterations)
    ]
    return participant | {"series": [case | {"samples": samples}]}


def _case(result: _Result) -> dict[str, Any]:
    if result.mode in ("concurrent", "burst"):
        return {
            "scenario": _scenario_under(Load.AT_ONCE),
            "concurrency": result.concurrency or len(result.iterations),
        }
    if result.mode == "staggered":
        if not result.stagger_delay_ms:
            raise InputError(f"{quote(result.provider)} is staggered, but has no staggerDelayMs")
        return {"scenario": _scenario_under(Load.RATE), "variant": f"{1000 / result.stagger_delay_ms:.4g}/s"}
    return {"scenario": PLAIN_SCENARIOS["warm"]}


def _scenario_under(load: Load) -> str:
    """The first in the table, which is the one that times starts and no agent's work."""
    return next(kind.name for kind in KINDS.values() if kind.load is load)


def _sample(trial: int, iteration: _Iteration, burst: int | None) -> Sample:
    if iteration.tti_ms and not iteration.error:
        return Sample(trial, "startup", duration_ms=iteration.tti_ms, round=burst)
    # A time of 0 is how the file marks a failure, and says nothing of what the failure cost.
    error = iteration.error or "no time was recorded"
    status = Status.TIMEOUT if "timed out" in error.lower() else Status.FAILED
    return Sample(trial, "startup", status, round=burst, error=error, lost_ms=iteration.tti_ms or None)
