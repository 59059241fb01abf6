"""An episode step by step, since one median over unlike commands hides where the time goes."""

from collections import defaultdict
from collections.abc import Container
from itertools import islice, zip_longest

from measurements.samples import Sample
from measurements.statistics.quantiles import median, quantile_interval
from measurements.statistics.summary_part import SummaryPart
from measurements.statistics.trials import Trials

# No suite may have more. It also bounds the size of an imported episode's summary.
MAX_STEPS = 1000
# Enough to recognise a step. Its samples keep more of it.
MAX_COMMAND_LENGTH = 200


class StepSummary(SummaryPart):
    number: int
    """From 1, in the order that the steps ran. The verifier has 0."""
    command: str
    """Blank where the samples do not say, as in a CSV."""
    trials: int
    """Those that reached this step."""
    failed: int
    median_ms: float | None = None
    median_low_ms: float | None = None
    median_high_ms: float | None = None
    exit_codes: tuple[int, ...] = ()
    """Each status that it exited with, once, ascending. Empty where none was recorded."""

    @property
    def name(self) -> str:
        return f"step {self.number}" if self.number else "the verifier"

    @property
    def exit_text(self) -> str:
        return " or ".join(map(str, self.exit_codes))


def summarize_steps(trials: Trials, untimed: Container[int]) -> list[StepSummary]:
    """A trial's steps are in the order of their start times, or without those, of their samples."""
    if "step" not in trials.timings:
        return []
    by_trial: dict[int, list[Sample]] = defaultdict(list)
    for each in trials.samples:
        if each.metric == "step":
            by_trial[each.trial].append(each)
    for steps in by_trial.values():
        if all(each.started_at for each in steps):
            steps.sort(key=lambda each: each.started_at or 0)
    return [
        _summarize(number, [each for each in samples if each], untimed)
        for number, samples in enumerate(islice(zip_longest(*by_trial.values()), MAX_STEPS), 1)
    ]


def summarize_verifier(trials: Trials, untimed: Container[int]) -> StepSummary | None:
    if "verify" not in trials.timings:
        return None
    return _summarize(0, [each for each in trials.samples if each.metric == "verify"], untimed)


def _summarize(number: int, samples: list[Sample], untimed: Container[int]) -> StepSummary:
    """Trials in `untimed` count in all but the median."""
    ordered = sorted(s.duration_ms for s in samples if s.duration_ms is not None and s.trial not in untimed)
    low, high = quantile_interval(ordered, 0.5)
    return StepSummary(
        number=number,
        command=min(samples, key=lambda each: each.trial).work[:MAX_COMMAND_LENGTH],
        trials=len(samples),
        failed=sum(each.duration_ms is None for each in samples),
        median_ms=median(ordered) if ordered else None,
        median_low_ms=low,
        median_high_ms=high,
        exit_codes=sorted({each.exit_code for each in samples if each.exit_code is not None}),
    )
