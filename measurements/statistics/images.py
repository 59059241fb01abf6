"""A series image by image, for suites that draw on a list of images."""

import numpy as np

from measurements.statistics.columns import Columns, medians_by_group
from measurements.statistics.stored import Stored

# Bounds a summary's size.
MAX_IMAGES = 2000


class ImageSummary(Stored):
    image: str
    trials: int
    failed: int
    median_ms: dict[str, float]
    """By metric: the median of this image's trials."""
    rewards: tuple[float, ...]
    """Each reward that the verifier gave, once, ascending."""


def summarize_images(columns: Columns) -> list[ImageSummary]:
    """Slowest to start first. Past MAX_IMAGES, failures and low rewards are kept, then the slowest."""
    if not any(columns.images):
        return []
    rows = columns.rows
    named = np.array([bool(name) for name in columns.images])[rows["image"]]
    trials, first_rows = np.unique(columns.trial_of_row[named], return_index=True)
    image_of_trial = np.full(columns.trials, -1)
    image_of_trial[trials] = rows["image"][named][first_rows]

    counts = np.bincount(image_of_trial[trials], minlength=len(columns.images))
    failed = np.bincount(image_of_trial[trials], columns.trial_failed[trials], len(columns.images))
    medians: dict[int, dict[str, float]] = {}
    for metric in columns.metrics:
        chosen = columns.is_metric(metric) & columns.ok & (image_of_trial[columns.trial_of_row] >= 0)
        timed, trial_ms = medians_by_group(columns.trial_of_row[chosen], rows["ms"][chosen])
        images, image_ms = medians_by_group(image_of_trial[timed], trial_ms)
        for image, ms in zip(images.tolist(), image_ms.tolist(), strict=True):
            medians.setdefault(image, {})[metric] = ms
    rewards: dict[int, set[float]] = {}
    rewarded = ~np.isnan(rows["reward"])
    rewarded_images = image_of_trial[columns.trial_of_row[rewarded]]
    for image, reward in zip(rewarded_images.tolist(), rows["reward"][rewarded].tolist(), strict=True):
        rewards.setdefault(image, set()).add(reward)

    summaries = [
        ImageSummary(
            image=columns.images[image],
            trials=int(counts[image]),
            failed=int(failed[image]),
            median_ms=medians.get(image, {}),
            rewards=tuple(sorted(rewards.get(image, ()))),
        )
        for image in np.flatnonzero(counts).tolist()
    ]
    summaries.sort(key=lambda each: (not each.failed, each.rewards, _slowest_first(each)))
    return sorted(summaries[:MAX_IMAGES], key=_slowest_first)


def _slowest_first(summary: ImageSummary) -> tuple[float, str]:
    return -summary.median_ms.get("startup", 0), summary.image
