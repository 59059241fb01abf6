"""A job's audit, as text and as JSON."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any, Self
from uuid import UUID

from pydantic import BaseModel, Field

from dashboard.presentation.columns import short
from dashboard.presentation.jobs import audit as jobs
from dashboard.presentation.jobs.replays import REPLAY_CAVEAT, replay_sentences, replay_table
from dashboard.presentation.terminal import Part as Printed
from measurements import units
from measurements.jobs.audit import Part
from measurements.jobs.findings import Finding, SlowCommand, SlowTask
from measurements.jobs.logs import MOST_SKIPS_LISTED, Skipped
from measurements.jobs.models import Job, Replay
from measurements.jobs.replays import ReplayResult, replay_results
from measurements.jobs.rollout import PHASES

MOST_ROWS_PRINTED = 5
MOST_SKIPS_PRINTED = 20


class JobFigures(BaseModel):
    rollouts: int
    seconds: dict[str, float] = Field(
        description="Seconds by phase. A phase that the log does not record has 0."
    )
    total_seconds: float = Field(description="The summed time of the rollouts that have a total time.")
    shares: dict[str, float] = Field(description="Each recorded phase's share of `total_seconds`.")
    tax: float | None
    tax_high: float | None = Field(description="The tax if all unknown time is counted as environment time.")
    low: float | None = Field(description="`low` and `high` are the 95% interval of `tax`.")
    high: float | None
    failed: int
    lost: int = Field(description="The failed rollouts whose failure was caused by the environment.")

    @staticmethod
    def values_of(part: Part) -> dict[str, Any]:
        tax = {name: getattr(part.tax, name, None) for name in ("tax", "tax_high", "low", "high")}
        return dict(part) | tax | {"seconds": dict.fromkeys(PHASES, 0.0) | part.seconds}


class JobBackendFigures(JobFigures):
    backend: str


class ReplayReport(BaseModel):
    run: UUID
    status: str
    backends: list[ReplayResult]


class JobReport(JobFigures):
    job: UUID
    name: str
    is_published: bool
    audited_at: datetime
    formats: list[str]
    iterations: int
    concurrency: int | None = Field(description="The largest number of rollouts in flight at once.")
    backends: list[JobBackendFigures]
    findings: list[Finding]
    tasks: list[SlowTask]
    commands: list[SlowCommand]
    profile: dict[str, int | float] = Field(
        description="The parts of a workload profile that the log records."
    )
    not_recorded: list[str] = Field(description="The phases that the log does not record.")
    notes: list[str]
    retried: int = Field(description="Attempts that failed and were run again. Their time is in no figure.")
    skipped_count: int
    skipped: list[str]
    replays: list[ReplayReport]

    @classmethod
    def of(cls, job: Job, with_private: bool) -> Self:
        """Commands and the paths of skipped files are private."""
        audit, skipped = job.audit, Skipped.model_validate(job.skipped)
        values = JobFigures.values_of(audit) | {
            "job": job.pk,
            **{name: getattr(job, name) for name in ("name", "is_published", "audited_at")},
            "iterations": audit.tax.iterations if audit.tax else 0,
            "backends": [JobFigures.values_of(each) for each in audit.backends],
            "not_recorded": [phase for phase in PHASES if phase not in audit.seconds and phase != "unknown"],
            "notes": [*[jobs.EXAMPLE_NOTE] * job.is_example, *jobs.remarks(job), *jobs.unrecorded(audit)],
            "retried": skipped.retried,
            "skipped_count": skipped.count,
            "skipped": [f"{path}: {reason}" for path, reason in skipped.listed],
            "replays": [
                ReplayReport(run=each.run_id, status=each.run.status, backends=replay_results(each))
                for each in job.measured_replays()
            ],
        }
        if not with_private:
            findings = [each.model_copy(update={"command": ""}) for each in audit.findings]
            values |= {"findings": findings, "commands": [], "skipped": []}
        return cls.model_validate(values)


def job_parts(job: Job, next_steps: Iterable[str] = ()) -> Iterator[Printed]:
    audit, skipped = job.audit, Skipped.model_validate(job.skipped)
    backends = ", ".join(each.backend for each in audit.backends)
    yield f"Job {job.pk}: {job.name}"
    yield f"{jobs.size_of(audit)}. Log: {', '.join(audit.formats)}. Backend: {backends}."
    yield from [jobs.EXAMPLE_NOTE] * job.is_example
    yield from filter(None, (jobs.phase_table(audit), jobs.backend_table(audit)))
    for table in filter(None, (jobs.task_table(audit), jobs.command_table(audit))):
        yield replace(table, rows=table.rows[:MOST_ROWS_PRINTED])
    if missing := jobs.unrecorded(audit):
        yield from ("", *missing)
    if skipped.count:
        yield from ("", f"Skipped ({skipped.count:,}):")
        yield from (f"  {path}: {reason}" for path, reason in skipped.listed[:MOST_SKIPS_PRINTED])
        if skipped.count > MOST_SKIPS_PRINTED:
            yield f"  and {skipped.count - MOST_SKIPS_PRINTED:,} more; --json lists up to {MOST_SKIPS_LISTED}"
    yield from replay_parts(job.measured_replays())
    yield from next_steps
    if audit.findings:
        yield from ("", "What to fix first, and how much time each problem cost:")
    for number, each in enumerate(audit.findings, 1):
        command = f" Command: {short(each.command)}" if each.command else ""
        yield f"{number}. {units.period(each.seconds)}: {each.text}{command}"
    yield from ("", *jobs.remarks(job), jobs.headline(audit))


def replay_parts(replays: Iterable[Replay]) -> Iterator[Printed]:
    measured = [(each.run, replayed) for each in replays if (replayed := replay_results(each))]
    yield from ("", REPLAY_CAVEAT) if measured else ()
    for run, replayed in measured:
        yield from (replay_table(run, replayed), "")
        yield from replay_sentences(replayed)
