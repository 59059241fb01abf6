from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dashboard.management.base import EnvtaxCommand
from dashboard.management.options import DetailsOption, JsonOption
from dashboard.presentation.jobs.notices import audited_again
from dashboard.presentation.jobs.text import JobReport, job_parts
from dashboard.presentation.wrapping import say
from measurements.errors import InputError
from measurements.jobs.models import Job
from measurements.jobs.storing import audit_example, audit_logs
from workers.probes.timing.garbage import collector_paused


class Command(EnvtaxCommand):
    help = (
        "Show where a training or evaluation run's time went, from its logs. "
        "The timings and commands are stored as one job. "
        "Prompts, model replies and command output are not stored.\n\n"
        "Exits with status 2 if the logs contain no rollout."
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
        details: DetailsOption = False,
        as_json: JsonOption = False,
    ) -> None:
        if bool(paths) == example:
            raise InputError("give either the paths of the logs to audit or --example, but not both")
        with collector_paused():  # what is read forms no cycles, and searching it again and again is slow
            audited = audit_logs(paths, name) if paths else audit_example()
        job = audited.job
        if audited.added is not None and not example:  # `envtax up` audits the example too
            say(audited_again(audited))
        if as_json:
            return self.stdout.write(JobReport.of(job, with_private=True).model_dump_json(indent=2))
        return self.write(*job_parts(job, _next_steps(job)), details=details)


def _next_steps(job: Job) -> list[str]:
    sign_in = "" if job.is_published else "sign in and "
    steps = {
        f"To see its timeline, start the dashboard, then {sign_in}open /jobs/{job.pk}/": "envtax up",
        "To measure the backends that you want to compare:": "envtax measure BACKEND...",
    }
    if job.audit.is_worth_replaying:
        steps["To replay its commands on another backend:"] = f"envtax measure BACKEND --job {job.short_id}"
    # A report takes its workload from the job, which a log with no turns cannot give.
    workload = f" --job {job.short_id}" if job.audit.profile else ""
    steps["To write a report that you can send:"] = f"envtax report{workload} --output report.html"
    return ["", *(line for purpose, command in steps.items() for line in (purpose, f"    {command}"))]
