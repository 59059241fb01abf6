"""What a replay measured on each backend. It is stored when the run ends, and outlives the samples."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import ceil
from statistics import fmean
from typing import Any, NamedTuple

from pydantic import Field

from measurements.jobs.models import Replay
from measurements.jobs.recording import RecordedRollout, Recording
from measurements.jobs.replay_times import ReplayTimes, RolloutTimes, in_percentiles
from measurements.jobs.rollout import TAXED
from measurements.jobs.schedule.changes.backend import Difference
from measurements.jobs.tax import Cost, JobTax, tax_of_rollouts
from measurements.models import Run, Series
from measurements.samples import PART_OF, Sample
from measurements.selection.cases import OF_A_SEARCH
from measurements.statistics.summary_part import SummaryPart

# A few commands always differ, as when they depend on the date or on a network.
MOST_DIFFERING_SHARE = 0.1
NOT_FOUND = 127
# Of a longer recording, evenly spaced rollouts keep their times. So many give a steady mean.
MOST_TIMES = 2000


class ReplayResult(SummaryPart):
    """Of one backend. Each `paid` figure is the job's own, for the very rollouts that were replayed."""

    backend: str
    rollouts: int
    failed: int
    seconds: dict[str, float] = {}
    """The mean of each phase, and for `exec` of one command."""
    phases: list[str]
    """Of the environment's, those that both the job and the replay timed."""
    paid: JobTax | None
    replayed: JobTax | None
    """Shares of the rollouts' own time. None where the job has no model time."""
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
    times: ReplayTimes | None = Field(None, exclude=True, repr=False)
    """None for a replay that 0.2.0 stored."""

    @property
    def differing_share(self) -> float | None:
        return self.differing / self.compared if self.compared else None

    @property
    def doubts_image(self) -> bool:
        return self.differing + self.not_found > MOST_DIFFERING_SHARE * self.commands

    def less(self, own: "ReplayResult") -> Difference | None:
        """Both must have replayed the same recording."""
        return self.times.less(own.times) if self.times and own.times else None

    def as_stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json") | {"times": self.times and self.times.model_dump(mode="json")}


class _Replayed(NamedTuple):
    recorded: RecordedRollout
    samples: list[Sample]
    times: RolloutTimes


def replay_results(replay: Replay) -> list[ReplayResult]:
    """Empty until the run has ended."""
    if replay.outcomes is None and not replay.run.is_active:
        recording = Recording.model_validate(replay.plan)
        all_series = Series.objects.filter(~OF_A_SEARCH, participant__run=replay.run, unsupported="")
        # A series is stored at its backend's first turn, and turns come in a random order.
        in_order = all_series.select_related("participant").order_by("participant", "pk")
        found = (_result(series, recording) for series in in_order)
        replay.outcomes = [each.as_stored() for each in found if each.rollouts]
        Replay.objects.filter(pk=replay.pk).update(outcomes=replay.outcomes)
    return [ReplayResult.model_validate(each) for each in replay.outcomes or ()]


def replay_results_of_run(run: Run) -> list[ReplayResult]:
    replay = Replay.objects.filter(run=run).first()
    return replay_results(replay) if replay else []


def _result(series: Series, recording: Recording) -> ReplayResult:
    ended = list(_ended_rollouts(series, recording))
    succeeded = [each for each in ended if each.times.seconds]
    phases = [phase for phase in TAXED if any(phase in each.times.shared for each in succeeded)]
    paid, replayed = [_cost(each, 0) for each in succeeded], [_cost(each, 1) for each in ended]
    has_tax = phases and any(each.recorded.seconds.get("model") for each in ended)
    spacing, concurrency = ceil(sum(map(len, recording.rounds)) / MOST_TIMES), series.case.concurrency
    commands = (sample for each in succeeded for sample in each.samples if sample.metric == "step")
    times = ReplayTimes(
        commands=in_percentiles([(each.duration_ms or 0) / 1000 for each in commands]),
        concurrency=concurrency,
        starts=min(concurrency, recording.starts or concurrency),
        speed=series.case.speed,
        ended=len(ended),
        rollouts=[each.times for each in ended if each.times.place % spacing == 0],
    )
    return ReplayResult(
        backend=series.participant.name,
        rollouts=len(ended),
        failed=len(ended) - len(succeeded),
        seconds=times.mean_seconds(),
        phases=phases,
        paid=tax_of_rollouts(paid) if has_tax else None,
        replayed=tax_of_rollouts(replayed) if has_tax else None,
        paid_seconds=fmean(cost.taxed for cost in paid) if phases else None,
        replayed_seconds=sum(cost.taxed for cost in replayed) / len(paid) if phases else None,
        stands_for=recording.stands_for,
        times=times,
        **_counts(ended),
    )


def _ended_rollouts(series: Series, recording: Recording) -> Iterator[_Replayed]:
    """Within a round, trials are numbered in the recording's order."""
    by_round: dict[int, dict[int, list[Sample]]] = defaultdict(lambda: defaultdict(list))
    for sample in series.read_samples():
        if sample.metric not in PART_OF:
            by_round[sample.round or 0][sample.trial].append(sample)
    *firsts, count = accumulate(map(len, recording.rounds), initial=0)
    for round, trials in sorted(by_round.items()):
        repeat, nth = divmod(round, len(firsts))
        pairs = zip(recording.rounds[nth], sorted(trials), strict=False)
        for place, (recorded, trial) in enumerate(pairs, repeat * count + firsts[nth]):
            if times := RolloutTimes.of(place, recorded, trials[trial]):
                yield _Replayed(recorded, trials[trial], times)


def _cost(rollout: _Replayed, side: int) -> Cost:
    """`side` is 0 for the job's, and 1 for the replay's."""
    times = rollout.times
    taxed = times.lost_seconds + sum(both[side] for both in times.shared.values())
    return Cost(taxed + rollout.recorded.wait_seconds * bool(times.seconds), taxed, 0, times.place)


def _counts(rollouts: Sequence[_Replayed]) -> dict[str, int]:
    names = ("commands", "compared", "differing", "not_found", "rewards_compared", "rewards_differing")
    counts = Counter(dict.fromkeys(names, 0))
    for recorded, samples, _ in rollouts:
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
    return counts
