import json
from typing import Annotated

import typer
from django_typer.management import TyperCommand

from dashboard.management import options
from dashboard.presentation.reports.tax import TaxReport
from dashboard.presentation.reports.text import as_text
from measurements.selection import Selection, cases_of, choose_case, choose_run, participants_of
from measurements.tax import DEFAULT_PROFILE


class Command(TyperCommand):
    help = "Show the share of an RL iteration that each backend costs, under a workload profile."

    def handle(
        self,
        backends: Annotated[list[str] | None, typer.Argument(help="Default: all of the run's.")] = None,
        run: options.RunOption = None,
        scenario: options.ScenarioOption = None,
        cache: options.CacheOption = None,
        concurrency: options.ConcurrencyOption = None,
        variant: options.VariantOption = None,
        turns: Annotated[
            int, typer.Option(metavar="N", help="In a rollout. An episode brings its own.")
        ] = DEFAULT_PROFILE.turns,
        model_seconds: Annotated[
            float, typer.Option(metavar="S", help="Model time a turn.")
        ] = DEFAULT_PROFILE.model_seconds,
        spread: Annotated[
            float, typer.Option(metavar="X", help="The deviation of a rollout's model time over its mean.")
        ] = DEFAULT_PROFILE.spread,
        train_seconds: Annotated[
            float, typer.Option(metavar="S", help="Training time an iteration.")
        ] = DEFAULT_PROFILE.train_seconds,
        rollouts: Annotated[
            int, typer.Option(metavar="N", help="That wait for each other; 1 is asynchronous training.")
        ] = DEFAULT_PROFILE.rollouts,
        cold_share: Annotated[
            float | None,
            typer.Option(metavar="X", help="Of starts, from 0 to 1. Default: 0, or 1 under a cold cache."),
        ] = None,
        as_json: options.JsonOption = False,
    ) -> None:
        profile = DEFAULT_PROFILE.changed(
            options.flag,
            turns=turns,
            model_seconds=model_seconds,
            spread=spread,
            train_seconds=train_seconds,
            rollouts=rollouts,
            cold_share=cold_share,
        )
        selection = Selection(scenario, cache or ("cold" if cold_share == 1 else None), concurrency, variant)
        chosen_run = choose_run(run, backends or [], selection)
        participants = participants_of(chosen_run, backends or [])
        case = choose_case(cases_of(participants), selection)
        if case.cache == "cold" and cold_share is None:
            profile = profile.changed(cold_share=1)
        report = TaxReport(chosen_run, participants, case, profile)
        self.stdout.write(json.dumps(report.as_json(), indent=2) if as_json else as_text(report.lines()))
