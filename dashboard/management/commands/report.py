from pathlib import Path
from typing import Annotated, Any

from typer import Option

from dashboard.management import options
from dashboard.management.base import EnvtaxCommand
from dashboard.management.tax_options import option_for, question_of, takes_a_question
from dashboard.presentation.jobs.plan import paid_headline, plan_headline
from dashboard.presentation.jobs.plan_report import plan_report
from dashboard.presentation.tax.recommendation import recommendation_of
from dashboard.presentation.tax.report import html_report
from measurements.answers import PlanQuestion, ask, plan_asked
from measurements.errors import InputError
from measurements.jobs.models import Job

# Also keeps a slip of the shell's completion from overwriting a log or the database.
SUFFIXES = (".html", ".htm")


class Command(EnvtaxCommand):
    help = "Write a report to send: what to change, and what that would save. It is one HTML file."

    @takes_a_question
    def handle(
        self,
        output: Annotated[Path, Option(metavar="FILE.html", help="The file to write or replace.")],
        slots: Annotated[str | None, option_for("slots", of=PlanQuestion)] = None,
        starts: Annotated[str | None, option_for("starts", of=PlanQuestion)] = None,
        **asked: Any,
    ) -> None:
        question = question_of(asked)
        if output.suffix.lower() not in SUFFIXES:
            raise InputError(f"--output must name an .html file, not {str(output)!r}")
        stated = {"slots": slots, "starts": starts}
        if plan := plan_asked(question, Job.objects.all(), options.flag, **stated):
            html, said = plan_report(plan), [paid_headline(plan), plan_headline(plan).title]
        elif slots or starts:
            raise InputError("--slots and --starts require --job, and no assumed workload")
        else:
            answer = ask(question, Job.objects.all(), options.flag)
            title, details = recommendation_of(answer)
            html, said = html_report(answer), [*details, title]
        try:
            output.write_text(html, encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {output}: {error.strerror}") from None
        self.write(f"The report is in {output}.", "", *filter(None, said))
