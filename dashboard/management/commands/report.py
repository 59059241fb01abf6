from pathlib import Path
from typing import Annotated

from django_typer.management import TyperCommand
from typer import Option

from dashboard.management import options, tax_options
from dashboard.presentation.tax.report import html_report, recommendation_of
from dashboard.presentation.text import as_text
from measurements.errors import InputError
from measurements.jobs.models import Job
from measurements.selection.basis import AUTO, Workload, bases_of
from measurements.selection.choosing import ResultSource, board_results
from measurements.selection.replayed import replayed_results

CURRENT_HELP = "The backend in use today. Default: the job's, or else the costliest real system."
SCENARIO_HELP = "`auto` is the measured scenario that is closest to training."
# Also keeps a slip of the shell's completion from overwriting a log or the database.
SUFFIXES = (".html", ".htm")


class Command(TyperCommand):
    help = "Write a report to send: whether to switch backends, and what it would save. It is one HTML file."

    def handle(
        self,
        output: Annotated[Path, Option(metavar="FILE.html", help="The file to write or replace.")],
        backends: tax_options.Backends = None,
        job: tax_options.Job = None,
        profile: tax_options.Profile = None,
        turns: tax_options.Turns = None,
        commands_per_turn: tax_options.CommandsPerTurn = None,
        model_seconds: tax_options.ModelSeconds = None,
        rollouts: tax_options.Rollouts = None,
        gpus: tax_options.Gpus = None,
        price: tax_options.Price = None,
        current: Annotated[str | None, Option(metavar="BACKEND", help=CURRENT_HELP)] = None,
        spread: tax_options.Spread = None,
        cold_share: tax_options.ColdShare = None,
        train_seconds: tax_options.TrainSeconds = None,
        per_minute: tax_options.PerMinute = None,
        scenario: Annotated[str | None, Option(metavar="NAME", help=SCENARIO_HELP)] = AUTO,
        cache: options.CacheOption = None,
        concurrency: options.ConcurrencyOption = None,
        variant: options.VariantOption = None,
        run: options.RunOption = None,
        board: options.BoardOption = None,
        section: options.SectionOption = None,
    ) -> None:
        question, source = tax_options.question_of(locals()), ResultSource(run, board, section)
        if output.suffix.lower() not in SUFFIXES:
            raise InputError(f"--output must name an .html file, not {str(output)!r}")
        audited = question.named_job(options.flag, Job.objects.all())
        # Someone with logs and no sandbox can still send what their job paid.
        is_job_alone = audited and not backends and source == ResultSource() and not _has_results(audited)
        decision = None if is_job_alone else question.decision(source, backends or [], options.flag, audited)
        html = html_report(decision, audited)
        try:
            output.write_text(html, encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {output}: {error.strerror}") from None
        title, details = recommendation_of(decision)
        if decision and decision.fleet and decision.taxes.asked.rollouts == 1:
            details.append(
                "With 1 rollout per step no GPU waits. To see GPU hours and money, pass --rollouts."
            )
        self.stdout.write(as_text([title, *details, f"The report is in {output}."]))


def _has_results(job: Job) -> bool:
    return bool(bases_of(board_results(ResultSource())) or replayed_results(job, [], "", Workload()))
