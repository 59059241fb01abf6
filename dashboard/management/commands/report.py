from pathlib import Path
from typing import Annotated, Any

from typer import Option

from dashboard.management import options
from dashboard.management.base import EnvtaxCommand
from dashboard.management.tax_options import question_of, takes_a_question
from dashboard.presentation.tax.recommendation import recommendation_of
from dashboard.presentation.tax.report import html_report
from measurements.answers import NothingMeasured, ask
from measurements.errors import InputError
from measurements.jobs.models import Job

# Also keeps a slip of the shell's completion from overwriting a log or the database.
SUFFIXES = (".html", ".htm")


class Command(EnvtaxCommand):
    help = "Write a report to send: whether to switch backends, and what it would save. It is one HTML file."

    @takes_a_question
    def handle(
        self,
        output: Annotated[Path, Option(metavar="FILE.html", help="The file to write or replace.")],
        **asked: Any,
    ) -> None:
        question = question_of(asked)
        if output.suffix.lower() not in SUFFIXES:
            raise InputError(f"--output must name an .html file, not {str(output)!r}")
        job = question.named_job(Job.objects.all())
        try:
            answer = ask(question, Job.objects.all(), options.flag)
        except NothingMeasured:
            # Someone with logs and no sandbox can still send what their job paid.
            if not job:
                raise
            answer = None
        html = html_report(answer, job)
        try:
            output.write_text(html, encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {output}: {error.strerror}") from None
        title, details = recommendation_of(answer)
        self.write(f"The report is in {output}.", "", *details, title)
