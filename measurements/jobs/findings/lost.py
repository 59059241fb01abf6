"""Rollouts that were lost to the environment. They cost rewards and not time, so they have no saving."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from measurements.jobs.findings.finding import MOST_LINKED, MOST_NAMED, Finding
from measurements.jobs.tally import RolloutFigures


def lost_rollouts(rollouts: Sequence[RolloutFigures], where: str) -> Iterator[Finding]:
    if not (lost := sorted((each for each in rollouts if each.lost), key=_seconds, reverse=True)):
        return
    causes = Counter(each.failure for each in lost).most_common(MOST_NAMED)
    text = (
        f"{len(lost):,} of {len(rollouts):,} rollouts{where} {'was' if len(lost) == 1 else 'were'} lost "
        f"to the environment ({', '.join(f'{cause}: {count:,}' for cause, count in causes)})."
    )
    rewards = [each.reward for each in rollouts if not each.lost and each.reward is not None]
    if zeroed := sum(not each.reward for each in lost):
        text += f" {zeroed:,} of them got no reward or a reward of 0, whatever the model did."
        text += f" The other rollouts’ mean reward is {fmean(rewards):.2f}." if rewards else ""
    keys = [each.key for each in lost[:MOST_LINKED]]
    yield Finding(
        kind="lost", text=text, seconds=sum(map(_seconds, lost)), rollouts=len(lost), rollout_keys=keys
    )


def _seconds(rollout: RolloutFigures) -> float:
    return rollout.cost.total if rollout.cost else sum(rollout.seconds.values())
