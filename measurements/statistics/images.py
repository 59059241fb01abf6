"""A series image by image, for suites that draw on a list of images."""

from collections import defaultdict

from measurements.statistics.summary_part import SummaryPart
from measurements.statistics.trials import Trials, median_of

# Bounds a summary's size.
MAX_IMAGES = 2000


class ImageSummary(SummaryPart):
    image: str
    trials: int
    failed: int
    median_ms: dict[str, float]
    """By metric: the median of this image's trials."""
    rewards: tuple[float, ...]
    """Each reward that the verifier gave, once, ascending."""


def summarize_images(trials: Trials) -> list[ImageSummary]:
    """Slowest to start first. Past MAX_IMAGES, failures and low rewards are kept, then the slowest."""
    image_of = dict(sorted({(each.trial, each.image) for each in trials.samples if each.image}))
    if not image_of:
        return []
    numbers, rewards = defaultdict(list), defaultdict(set)
    for trial, image in image_of.items():
        numbers[image].append(trial)
    for each in trials.samples:
        if each.reward is not None:
            rewards[image_of.get(each.trial)].add(each.reward)
    summaries = [
        ImageSummary(
            image=image,
            trials=len(own),
            failed=len(trials.failed.intersection(own)),
            median_ms={
                metric: median_of(medians)
                for metric, timed in trials.timings.items()
                if (medians := [median_of(timed[trial]) for trial in own if trial in timed])
            },
            rewards=sorted(rewards[image]),
        )
        for image, own in numbers.items()
    ]
    summaries.sort(key=lambda each: (not each.failed, each.rewards, _slowest_first(each)))
    return sorted(summaries[:MAX_IMAGES], key=_slowest_first)


def _slowest_first(summary: ImageSummary) -> tuple[float, str]:
    return -summary.median_ms.get("startup", 0), summary.image
