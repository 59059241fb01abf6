"""Summaries of made-up episodes whose times are known exactly."""

import numpy as np

from measurements.samples import Case, Sample
from measurements.statistics.summary import summarize


def episode_samples(startup=1.0, steps=(0.1, 0.3), verify=0.5, teardown=0.1, trials=12, noise=0.0, seed=0):
    """Times are in seconds, and None leaves a phase out."""
    random = np.random.default_rng(seed)
    times = [
        ("startup", startup),
        *(("step", each) for each in steps),
        ("verify", verify),
        ("teardown", teardown),
    ]
    return [
        Sample(trial, metric, duration_ms=1000 * seconds * random.lognormal(0, noise), round=trial)
        for trial in range(trials)
        for metric, seconds in times
        if seconds is not None
    ]


def episodes(**times):
    return summarize(Case("episode"), episode_samples(**times))
