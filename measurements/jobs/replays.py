"""Sets what a job paid beside what its replay paid, over the phases that both hold."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean

from measurements.jobs.models import Replay
from measurements.jobs.recording import RecordedRollout, Recording
from measurements.jobs.rollout import TAXED
from measurements.jobs.tax import Cost, JobTax, tax_of_rollouts
from measurements.models import Run, Series
from measurements.samples import PART_OF, Sample
from measurements.selection.cases import OF_A_SEARCH
from measurements.statistics.summary_part import SummaryPart

# A few commands always differ, as when they depend on the date or on a network.
MOST_DIFFERING_SHARE = 0.1
NOT_FOUND = 127


class ReplayResult(SummaryPart):
    """Of one backend. Each `paid` figure is the job's own, for the very rollouts that were replayed."""

    backend: str
    rollouts: int
    failed: int
    phases: list[str]
    """Of the environment's, those that both hold."""
    paid: JobTax | None
    replayed: JobTax | None
    """Like `paid`, None where the job has no model time."""
    paid_seconds: float | None
    replayed_seconds: float | None
    """In those phases, for each rollout that succeeded. A failed one's whole life counts."""
    commands: int
    compared: int
    """Commands whose exit status the job recorded."""
    differing: int
    not_found: int
    """Of the others, those that the shell could not find."""
    rewards_compared: int
    rewards_differing: int
    stands_for: int
    """How many of the job's rollouts could have been replayed."""

    @property
    def differing_share(self) -> float | None:
        return self.differing / self.compared if self.compared else None

    @property
    def doubts_image(self) -> bool:
        return self.differing + self.not_found > MOST_DIFFERING_SHARE * self.commands


def replay_results(replay: Replay) -> list[ReplayResult]:
    """Empty until the run has ended. They are then stored, and outlive its samples."""
    if replay.outcomes is None and not replay.run.is_active:
        recording = Recording.model_validate(replay.plan)
        all_series = Series.objects.filter(~OF_A_SEARCH, participant__run=replay.run, unsupported="")
        # A series is stored at its backend's first turn, and turns come in a random order.
        in_order = all_series.select_related("participant").order_by("participant", "pk")
        found = (_result(series, recording) for series in in_order)
        replay.outcomes = [each.model_dump(mode="json") for each in found if each.rollouts]
        Replay.objects.filter(pk=replay.pk).update(outcomes=replay.outcomes)
    return [ReplayResult.model_validate(each) for each in replay.outcomes or ()]


def replay_results_of_run(run: Run) -> list[ReplayResult]:
    replay = Replay.objects.filter(run=run).first()
    return replay_results(replay) if replay else []


def _result(series: Series, recording: Recording) -> ReplayResult:
    paid: list[Cost] = []
    replayed: list[Cost] = []
    phases: set[str] = set()
    counts: Counter[str] = Counter()
    has_model_time = False
    for place, (recorded, samples) in enumerate(_pairs(series, recording)):
        last = samples[-1]
        if last.duration_ms is None:
            life = (last.age_ms or 0) / 1000
            replayed.append(Cost(life, life, 0, place))
        elif last.metric == "teardown":
            shared = list(_shared_times(recorded, samples))
            phases.update(phase for phase, _, _ in shared)
            for costs, side in ((paid, 1), (replayed, 2)):
                taxed = sum(float(each[side]) for each in shared)
                costs.append(Cost(taxed + recorded.wait_seconds, taxed, 0, place))
        has_model_time |= bool(recorded.seconds.get("model"))
        _count_differences(recorded, samples, counts)
    is_comparable = bool(phases and paid)
    has_tax = is_comparable and has_model_time
    return ReplayResult(
        backend=series.participant.name,
        rollouts=len(replayed),
        failed=len(replayed) - len(paid),
        phases=[phase for phase in TAXED if phase in phases],
        paid=tax_of_rollouts(paid) if has_tax else None,
        replayed=tax_of_rollouts(replayed) if has_tax else None,
        paid_seconds=fmean(cost.taxed for cost in paid) if is_comparable else None,
        replayed_seconds=sum(cost.taxed for cost in replayed) / len(paid) if is_comparable else None,
        stands_for=recording.stands_for,
        **{name: counts[name] for name in _COUNTS},
    )


def _pairs(series: Series, recording: Recording) -> Iterator[tuple[RecordedRollout, list[Sample]]]:
    """Within a round, trials are numbered in the recording's order."""
    by_round: dict[int, dict[int, list[Sample]]] = defaultdict(lambda: defaultdict(list))
    for sample in series.read_samples():
        if sample.metric not in PART_OF:
            by_round[sample.round or 0][sample.trial].append(sample)
    for round, trials in sorted(by_round.items()):
        recorded = recording.rounds[round % len(recording.rounds)]
        for rollout, trial in zip(recorded, sorted(trials), strict=False):
            yield rollout, trials[trial]


def _shared_times(recorded: RecordedRollout, samples: list[Sample]) -> Iterator[tuple[str, float, float]]:
    """Each phase or command that both timed, with the job's seconds and the replay's."""
    steps = iter(recorded.steps)
    for sample in samples:
        phase = "exec" if sample.metric == "step" else sample.metric
        theirs = next(steps).seconds if sample.metric == "step" else recorded.seconds.get(phase)
        if theirs is not None and sample.duration_ms is not None:
            yield phase, theirs, sample.duration_ms / 1000


_COUNTS = ("commands", "compared", "differing", "not_found", "rewards_compared", "rewards_differing")


def _count_differences(recorded: RecordedRollout, samples: list[Sample], counts: Counter[str]) -> None:
    answered = (each for each in samples if each.metric == "step" and each.exit_code is not None)
    for step, sample in zip(recorded.steps, answered, strict=False):
        counts["commands"] += 1
        if step.exit_code is None:
            counts["not_found"] += sample.exit_code == NOT_FOUND
        else:
            counts["compared"] += 1
            counts["differing"] += sample.exit_code != step.exit_code
    for sample in samples:
        if sample.reward is not None and recorded.reward is not None:
            counts["rewards_compared"] += 1
            counts["rewards_differing"] += sample.reward != recorded.reward
