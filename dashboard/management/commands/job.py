from typing import Annotated

from django_typer.management import command
from typer import Argument

from dashboard.management.base import EnvtaxCommand
from dashboard.management.options import DetailsOption, GpusOption, JsonOption, PriceOption
from dashboard.management.tax_options import plan_question_of
from dashboard.presentation.jobs.audit import size_of, tax_range
from dashboard.presentation.jobs.notices import WHAT_IS_DELETED, WHAT_IS_PUBLISHED
from dashboard.presentation.jobs.text import JobReport, job_parts
from dashboard.presentation.table import Table
from measurements.answers.plan import Plan
from measurements.jobs.models import Job
from workers.runs.replays.deleting import delete_job

JobArgument = Annotated[
    str, Argument(metavar="ID", help="A job's ID, or its first few characters. See `envtax job list`.")
]


class Command(EnvtaxCommand):
    help = "List, show, publish and delete the jobs that `envtax audit` stored."

    @command(name="list")
    def list_jobs(self) -> None:
        """Show each job's ID, size and tax, most recently audited first."""
        rows = [
            (
                *(each.short_id, f"{each.audited_at:%Y-%m-%d %H:%M}", size_of(each.audit)),
                *(tax_range(each.audit.tax), "yes" if each.is_published else "no", each.name),
            )
            for each in Job.objects.all()
        ]
        headings = ["job", "audited (UTC)", "size", "tax", "published", "name"]
        self.write(Table.of_text("", headings, rows))

    @command()
    def show(
        self,
        job: JobArgument,
        gpus: GpusOption = None,
        price: PriceOption = None,
        details: DetailsOption = False,
        as_json: JsonOption = False,
    ) -> None:
        """Print a job's audit again, with its replays."""
        question = plan_question_of({"gpus": gpus, "price": price})
        plan = Plan(Job.objects.by_prefix(job), question)
        if as_json:
            self.stdout.write(JobReport.of(plan, with_private=True).model_dump_json(indent=2))
        else:
            self.write(*job_parts(plan), details=details)

    @command(help=f"Make a job public. {WHAT_IS_PUBLISHED}")
    def publish(self, job: JobArgument) -> None:
        self._set_published(job, True)

    @command()
    def unpublish(self, job: JobArgument) -> None:
        """Make a job visible to staff only."""
        self._set_published(job, False)

    @command(help=f"Delete a job and its commands. {WHAT_IS_DELETED}")
    def delete(self, job: JobArgument) -> None:
        found = Job.objects.by_prefix(job)
        short_id = found.short_id
        delete_job(found)
        self.stdout.write(f"Deleted job {short_id}.")

    def _set_published(self, prefix: str, is_published: bool) -> None:
        found = Job.objects.by_prefix(prefix)
        found.set_published(is_published)
        state = f"published. {WHAT_IS_PUBLISHED}" if is_published else "visible to staff only."
        self.write(f"Job {found.short_id} is now {state}")
