import sys
from pathlib import Path
from typing import Annotated

from django_typer.management import TyperCommand
from typer import Argument, Option

from dashboard.management.options import JsonOption
from dashboard.management.terminal.garbage import no_cycle_collection
from dashboard.presentation.jobs.notices import audited_again
from dashboard.presentation.jobs.text import JobReport, job_parts
from dashboard.presentation.text import as_text
from measurements.errors import InputError
from measurements.jobs.models import Job
from measurements.jobs.storing import audit_example, audit_logs


class Command(TyperCommand):
    help = (
        "Show where a training or evaluation run's time went, from its logs. "
        "The timings and commands are stored as one job. "
        "Prompts, model replies and command output are not stored."
    )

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
        name: Annotated[
            str,
            Option(
                "--name", metavar="NAME", help="A name for the job. Default: the name of the file or folder."
            ),
        ] = "",
        example: Annotated[
            bool, Option("--example", help="Audit the example that comes with envtax.")
        ] = False,
        as_json: JsonOption = False,
    ) -> None:
        if bool(paths) == example:
            raise InputError("give either the paths of the logs to audit or --example, but not both")
        with no_cycle_collection():
            audited = audit_logs(paths, name) if paths else audit_example()
        job = audited.job
        if audited.added is not None and not example:  # `envtax up` audits the example too
            print(audited_again(audited), file=sys.stderr)
        if as_json:
            return self.stdout.write(JobReport.of(job, with_private=True).model_dump_json(indent=2))
        return self.stdout.write(as_text(job_parts(job, ["", "Next steps:", *_next_steps(job)])))


def _next_steps(job: Job) -> list[str]:
    sign_in = "" if job.is_published else "sign in and "
    steps = [
        (
            f"To see its timeline, {sign_in}open /jobs/{job.pk}/. If the dashboard is not running, start it.",
            "envtax up",
        ),
        (
            "Measure the backends to compare. The first `envtax up` does this for all that can run here.",
            "envtax measure BACKEND...",
        ),
    ]
    if job.audit.is_worth_replaying:
        replay = f"envtax measure BACKEND --job {job.short_id}"
        steps.append(("Replay its commands to see what another backend would save.", replay))
    # A report takes its workload from the job, which a log with no turns cannot give.
    workload = f" --job {job.short_id}" if job.audit.profile else ""
    steps.append(("Write a report that you can send.", f"envtax report{workload} --output report.html"))
    return [
        line
        for number, (purpose, command) in enumerate(steps, 1)
        for line in (f"{number}. {purpose}", f"     {command}")
    ]
