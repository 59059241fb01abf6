import json
from typing import Annotated

from django_typer.management import TyperCommand
from typer import Option

from dashboard.management import options, tax_options
from dashboard.presentation.text import as_text
from measurements.jobs.models import Job
from measurements.selection.choosing import ResultSource

CURRENT_HELP = "The backend in use today, for savings. Default: the job's, or the costliest."
SCENARIO_HELP = "Default: warm, or with --job `auto`: the measured scenario that is closest to training."


class Command(TyperCommand):
    help = "Show the share of a training iteration that each backend would cost your workload."

    def handle(
        self,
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
        scenario: Annotated[str | None, Option(metavar="NAME", help=SCENARIO_HELP)] = None,
        cache: options.CacheOption = None,
        concurrency: options.ConcurrencyOption = None,
        variant: options.VariantOption = None,
        run: options.RunOption = None,
        board: options.BoardOption = None,
        section: options.SectionOption = None,
        as_json: options.JsonOption = False,
    ) -> None:
        question, source = tax_options.question_of(locals()), ResultSource(run, board, section)
        report = question.answer(source, backends or [], options.flag, Job.objects.all())
        self.stdout.write(json.dumps(report.as_json(), indent=2) if as_json else as_text(report.lines()))
