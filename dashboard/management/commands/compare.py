import json
import math
from typing import Annotated

import typer

from dashboard.management import options
from dashboard.management.base import EnvtaxCommand
from dashboard.management.tax_options import option_for, question_of
from dashboard.presentation.timings.comparison_text import ComparisonReport
from dashboard.presentation.wrapping import say
from measurements import units
from measurements.errors import InputError
from measurements.models import Run
from measurements.samples import SUMMARY_METRICS, in_metric_order
from measurements.selection.choosing import hinting_at_elsewhere
from measurements.selection.pairs import choose_pair
from measurements.statistics.ranking import fails_too_often

_NEWEST_RUN = "Default: the newest run with both backends, or else each backend's latest result."
_SIMPLEST = "Default: warm, or cold with --cache cold, or burst with a concurrency over 1."
_MOST_COMMON = "Default: the one that most backends have."


class Command(EnvtaxCommand):
    help = (
        "Compare two backends, or one backend in two runs. "
        "Prints the ratio of A's median time to B's, and whether A is faster, slower or the same.\n\n"
        "With --fail-if-slower it exits with status 1 if A is clearly slower than that, failed over 5% of "
        "its trials, or has a newer failure. It exits with status 2 if there is no interval, if both sides "
        "are the same samples, or if you named no run and the results found are partial or unlike."
    )

    def handle(
        self,
        a: Annotated[str, typer.Argument(metavar="A[@RUN]", help="The backend to evaluate.")],
        b: Annotated[str, typer.Argument(metavar="B[@RUN]", help="The backend to compare it with.")],
        run: Annotated[str | None, option_for("run", _NEWEST_RUN)] = None,
        board: Annotated[str | None, option_for("board")] = None,
        section: Annotated[str | None, option_for("section", "Default: measured.")] = None,
        scenario: Annotated[str | None, option_for("scenario", _SIMPLEST)] = None,
        cache: Annotated[
            str | None,
            typer.Option(metavar="warm|cold", help="Whether the node already had the image. Default: warm."),
        ] = None,
        concurrency: Annotated[int | None, option_for("concurrency", _MOST_COMMON)] = None,
        variant: Annotated[str | None, option_for("variant", _MOST_COMMON)] = None,
        metric: Annotated[
            str, typer.Option(metavar="NAME", help="The metric to compare. `total` is a whole episode.")
        ] = "startup",
        fail_if_slower: Annotated[
            float | None,
            typer.Option(
                metavar="PERCENT",
                help="For CI: fail if A is slower than B by more than this, with 95% confidence.",
            ),
        ] = None,
        details: options.DetailsOption = False,
        as_json: options.JsonOption = False,
    ) -> None:
        if metric not in SUMMARY_METRICS:
            raise InputError(f"no metric is named {metric!r}; choose from {', '.join(SUMMARY_METRICS)}")
        if fail_if_slower is not None and not 0 <= fail_if_slower < math.inf:
            raise InputError(f"--fail-if-slower takes a percentage of 0 or more, not {fail_if_slower:g}")
        case = {"scenario": scenario, "cache": cache, "concurrency": concurrency, "variant": variant}
        asked = question_of({"run": run, "board": board, "section": section, **case})
        with hinting_at_elsewhere(asked.source, [a, b], options.flag):
            pair = choose_pair((a, b), asked.source, asked.selection)
        report = ComparisonReport(pair, metric)
        _require_metric(report)
        if as_json:
            self.stdout.write(json.dumps(report.as_json(), indent=2))
        else:
            self.write(*report.parts(), details=details)
        if fail_if_slower is not None and (reason := _why_gate_fails(report, fail_if_slower)):
            say(reason)
            raise SystemExit(1)


def _require_metric(report: ComparisonReport) -> None:
    """A metric that the scenario never takes is a slip of the user's, not a result."""
    sides = (report.a, report.b)
    held = in_metric_order({metric for side in sides if side.summary for metric in side.summary.metrics})
    is_explained = any(
        side.why_none() or (side.series and report.metric in side.series.unsupported_metrics)
        for side in sides
    )
    if report.metric not in held and not is_explained:
        raise InputError(f"{report.case} has no {report.metric}; choose a --metric from {', '.join(held)}")


def _why_gate_fails(report: ComparisonReport, percent: float) -> str:
    a, b, low = report.a, report.b, report.comparison.low
    if a.summary and fails_too_often(a.summary):
        return f"{a.name} failed {units.share(a.summary.failure_rate)} of its trials"
    if failure := a.newer_failure:
        return f"{a.name} failed in the newer run {failure.run}: {failure.why_none()}"
    if a.participant == b.participant:
        raise InputError("--fail-if-slower would compare the samples with themselves; name another run")
    if low is None:
        raise InputError(
            f"--fail-if-slower has no interval to decide with: {report.comparison.why_no_interval}"
        )
    if not report.pair.runs_were_named:
        _require_fair(report)
    if low > 1 + percent / 100:
        return f"{a.name} is at least {units.percent(low - 1)} slower than {b.name}; {percent:g}% is allowed"
    return ""


def _require_fair(report: ComparisonReport) -> None:
    """A gate must not pass on results that nobody chose and that cannot be compared."""
    remedy = "measure both in one run, or name them as NAME@RUN"
    if not report.pair.is_alike:
        raise InputError(
            f"--fail-if-slower found results that differ in {report.unlike_conditions}; {remedy}"
        )
    for side in (report.a, report.b):
        if side.run.status != Run.Status.FINISHED:
            raise InputError(f"--fail-if-slower found only a partial run of {side.participant}; {remedy}")
