"""Whether to switch backends, in a sentence, with what the sentence rests on."""

from collections.abc import Iterator
from typing import NamedTuple

from dashboard.presentation.marks import marks_of
from dashboard.presentation.tax.savings import amount_range
from dashboard.presentation.tax.tables import tax_marks, whole_of
from dashboard.presentation.timings.headline import Headline
from measurements import units
from measurements.answers import Answer
from measurements.jobs.audit import Audit
from measurements.selection.switching import WORTH_SWITCHING, Support, Switch
from measurements.statistics.intervals import MIN_UNITS
from measurements.tax.estimate import FEW_UNITS

NOT_SUPPORTED = "The evidence does not support switching"
NO_RECOMMENDATION = "There is no recommendation yet"
# Slow tasks and commands are the job's own work.
_FAULTS = ("constant", "crowding", "lost")


class KeyFigure(NamedTuple):
    range: str
    meaning: str


def recommendation_of(answer: Answer | None) -> Headline:
    if not answer:
        advice = "To compare backends, run `envtax measure BACKEND...`, and then make the report again."
        return Headline(f"{NO_RECOMMENDATION}: no backend has been measured.", [advice])
    if not (switch := answer.switch):
        return Headline(f"{NO_RECOMMENDATION}: {answer.why_no_current}.", [])
    title, details = recommendation(switch, answer.is_assumed)
    return Headline(title, [*(fix_first(answer.job.audit, switch) if answer.job else ()), *details])


def recommendation(switch: Switch, is_assumed: bool) -> Headline:
    """`is_assumed`: nothing said that the current backend is the user's."""
    current, best, saved = switch.current.name, switch.best, switch.time_saved
    if not (best and saved):
        return Headline(f"{NOT_SUPPORTED} from {current}: no other real system can be compared with it.", [])
    whole, share = whole_of(switch.taxes.asked), units.share_interval(saved.share.low, saved.share.high)
    rival = f"the best alternative, {best.name},"
    reasons = {
        Support.TOO_FEW_TRIALS: f"a comparison with {best.name} requires {MIN_UNITS} rounds of each",
        Support.SLOWER: f"{rival} is slower",
        Support.UNCLEAR: f"{rival} is not clearly faster",
        Support.TOO_SMALL: f"{rival} saves less than {WORTH_SWITCHING:.0%} of {whole}",
        Support.SANDBOXES_COST_MORE: f"{rival} is faster, but its sandboxes may cost more than that saves",
        Support.REPLAY_DISAGREES: f"{rival} was no faster when your job was replayed on both",
    }
    if switch.support in reasons:
        return Headline(f"{NOT_SUPPORTED} from {current}: {reasons[switch.support]}.", [])
    gaps = list(_gaps(switch))
    if is_assumed:
        action = f"If you use {current} today, {'try' if gaps else 'switch to'} {best.name}"
    else:
        action = f"Try {best.name} in place of {current}" if gaps else f"Switch from {current} to {best.name}"
    title = f"{action}: it would shorten {whole} by {share}"
    if worth := switch.saving:
        title += f", and save {amount_range(worth.gpu_hours)} GPU hours per day"
        title += f", worth {amount_range(worth.money)} at your prices" if worth.money else ""
    details = [f"Confirm this before you switch: {'; '.join(gaps)}."]
    return Headline(f"{title}.", details if gaps else [])


def fix_first(audit: Audit, switch: Switch) -> list[str]:
    """The job's costliest fault, where it took a larger share of time than a switch would save."""
    fault = next((each for each in audit.findings if each.kind in _FAULTS), None)
    share = min(1, fault.seconds / audit.total_seconds) if fault and audit.total_seconds else 0
    if not fault or share <= max(WORTH_SWITCHING, switch.time_saved.share.value if switch.time_saved else 0):
        return []
    return [f"First look at a problem that took {units.share(share)} of the job’s rollout time. {fault.text}"]


def key_figures(switch: Switch, per_minute: float | None) -> list[KeyFigure]:
    """The saving's 95% ranges. They are negative where the alternative costs more."""
    saved, profile = switch.time_saved, switch.taxes.asked
    if saved is None or saved.share.low is None:
        return []
    figures = [KeyFigure(units.share_interval(saved.share.low, saved.share.high), f"of {whole_of(profile)}")]
    if worth := switch.saving:
        figures.append(KeyFigure(amount_range(worth.gpu_hours), "GPU hours per day"))
        if worth.money:
            figures.append(KeyFigure(amount_range(worth.money), "per day, in the currency of the GPU price"))
    elif profile.rollouts == 1 and per_minute:
        life = saved.sandbox_seconds
        fewer = units.interval(
            life.low, life.high, lambda each: units.minus(f"{each * per_minute / 60:z,.0f}")
        )
        figures.append(KeyFigure(fewer, f"sandboxes in flight, at {per_minute:,.15g} rollouts per minute"))
    return figures


def ruled_out(switch: Switch) -> str:
    """Why each backend with a lower tax than the best alternative's was passed over."""
    best = switch.best
    names: dict[str, list[str]] = {}
    for each, reason in switch.ruled_out.items():
        if best is None or each.tax.tax < best.tax.tax:
            names.setdefault(reason, []).append(each.name)
    listed = "; ".join(f"{', '.join(each)} ({reason})" for reason, each in names.items())
    return f"Not recommended: {listed}." if listed else ""


def _gaps(switch: Switch) -> Iterator[str]:
    """What the ranges do not cover."""
    pair = [switch.current, *filter(None, [switch.best])]
    if switch.replays is not None and switch.replayed_seconds is None:
        yield "the job’s own commands have not been replayed on both"
    if any(each.tax.lifecycle_only for each in pair):
        yield "no real commands were measured"
    if any(each.tax.contention_not_included for each in pair):
        yield "fewer sandboxes were measured at once than a step has rollouts"
    if any(each.tax.at_least for each in pair):
        yield "the taxes are only lower bounds"
    if any(each.tax.has_few_units for each in pair):
        yield f"with fewer than {FEW_UNITS} rounds, the range may be too narrow"
    for each in pair:
        marks = [*marks_of(each.result.participant), *tax_marks(each, switch.taxes)]
        if caveats := [f"“{mark.text}”" for mark in marks if mark.is_caveat]:
            yield f"{each.name} is marked {', '.join(caveats)}"
