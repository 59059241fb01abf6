import json
from typing import Annotated

import typer
from django_typer.management import TyperCommand

from dashboard.management import options
from dashboard.presentation.reports.tax_question import TaxQuestion, default_of
from dashboard.presentation.reports.text import as_text
from measurements.jobs.models import Job
from measurements.selection.choosing import Source


class Command(TyperCommand):
    help = "Show the share of an RL iteration that each backend costs, under a workload profile."

    def handle(
        self,
        backends: Annotated[list[str] | None, typer.Argument(help="Default: all.")] = None,
        run: options.RunOption = None,
        board: options.BoardOption = None,
        section: options.SectionOption = None,
        scenario: Annotated[
            str | None,
            typer.Option(
                metavar="NAME", help="Default: warm. `auto` is the most lifelike that was measured."
            ),
        ] = None,
        cache: options.CacheOption = None,
        concurrency: options.ConcurrencyOption = None,
        variant: options.VariantOption = None,
        profile: Annotated[
            str | None, typer.Option(metavar="SLUG", help="A named workload profile to start from.")
        ] = None,
        job: Annotated[
            str | None, typer.Option(metavar="ID", help="Start from this job's turns, model time and spread.")
        ] = None,
        turns: Annotated[
            int | None, typer.Option(metavar="N", help=f"Turns per rollout. {default_of('turns')}")
        ] = None,
        model_seconds: Annotated[
            float | None,
            typer.Option(metavar="S", help=f"Model time per turn. {default_of('model_seconds')}"),
        ] = None,
        spread: Annotated[
            float | None,
            typer.Option(
                metavar="X",
                help=f"The deviation of a rollout's model time over its mean. {default_of('spread')}",
            ),
        ] = None,
        train_seconds: Annotated[
            float | None,
            typer.Option(metavar="S", help=f"Training time per step. {default_of('train_seconds')}"),
        ] = None,
        rollouts: Annotated[
            int | None,
            typer.Option(
                metavar="N", help=f"Rollouts per step; 1 is asynchronous training. {default_of('rollouts')}"
            ),
        ] = None,
        cold_share: Annotated[
            float | None,
            typer.Option(
                metavar="X",
                help=f"Cold starts, from 0 to 1. {default_of('cold_share')} Under a cold cache, 1.",
            ),
        ] = None,
        current: Annotated[
            str | None,
            typer.Option(metavar="BACKEND", help="Savings count from this backend. Default: the costliest."),
        ] = None,
        gpus: Annotated[int | None, typer.Option(metavar="N", help="Show the GPU hours saved.")] = None,
        price: Annotated[
            float | None,
            typer.Option(metavar="P", help="GPU price per hour. With --gpus, show the money saved."),
        ] = None,
        per_minute: Annotated[
            float | None,
            typer.Option(metavar="N", help="Rollouts per minute. With a capacity, show the hosts needed."),
        ] = None,
        as_json: options.JsonOption = False,
    ) -> None:
        given = locals()
        question = TaxQuestion.model_construct(**{name: given[name] for name in TaxQuestion.model_fields})
        report = question.answer(
            Source(run, board, section), backends or [], options.flag, Job.objects.whole()
        )
        self.stdout.write(json.dumps(report.as_json(), indent=2) if as_json else as_text(report.lines()))
