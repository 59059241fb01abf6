import sys
from pathlib import Path
from typing import Annotated

from django_typer.management import TyperCommand
from typer import Argument, Option

from dashboard.management.options import JsonOption
from dashboard.management.terminal.garbage import no_cycle_collection
from dashboard.presentation.reports.job import JobReport, job_lines
from dashboard.presentation.reports.text import as_text
from measurements.errors import InputError
from measurements.jobs.storing import audit_example, audit_logs


class Command(TyperCommand):
    help = "Say where a real run's time went, from its logs. It stores them as one job, without their text."

    def handle(
        self,
        paths: Annotated[
            list[Path] | None,
            Argument(
                metavar="PATH...",
                help="Files, folders or archives from Harbor, Inspect, mini-swe-agent, SWE-agent or verl, "
                "or a spans CSV.",
                readable=False,
            ),
        ] = None,
        name: Annotated[str, Option("--name", metavar="NAME", help="Default: the path's name.")] = "",
        example: Annotated[
            bool, Option("--example", help="Audit the example that comes with envtax.")
        ] = False,
        as_json: JsonOption = False,
    ) -> None:
        if bool(paths) == example:
            raise InputError("name the logs to audit, or pass --example alone")
        with no_cycle_collection():
            audited = audit_logs(paths, name) if paths else audit_example()
        job = audited.job
        if audited.added is not None:
            print(f"This job was audited before. New rollouts: {audited.added:,}.", file=sys.stderr)
        if as_json:
            return self.stdout.write(JobReport.of(job, with_private=True).model_dump_json(indent=2))
        steps = ["", f"For its timeline, run `envtax up`, sign in, and open /jobs/{job.pk}/."]
        if job.audit.is_worth_replaying:
            steps.append(
                f"To see what another backend would save: envtax measure BACKEND --job {job.short_id}"
            )
        return self.stdout.write(as_text([*job_lines(job), *steps]))
