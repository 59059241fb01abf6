"""The tax formula, fed with a replay."""

import pytest

from measurements.samples import Case
from measurements.statistics.summary import summarize
from measurements.tax.estimate import environment_tax
from measurements.tax.profile import Profile
from tests.support.rollouts import rollout


def test_the_jobs_profile_gives_the_replays_own_tax_though_rollouts_differ_in_length():
    turns_and_step_ms = [(2, 100), (2, 100), (6, 1000)]
    samples = [
        sample
        for trial, (turns, step) in enumerate(turns_and_step_ms)
        for sample in rollout(trial, 20 * trial, startup=0, teardown=0, turns=turns, step=step)
    ]
    summary = summarize(Case("rollouts", concurrency=1, replay_speed=1), samples)
    # In 3 rollouts, 10 waits of 1 s and 10 commands that take 6.4 s.
    profile = Profile(turns=3, commands_per_turn=10 / 9, model_seconds=10 / 9, spread=0)
    assert environment_tax(summary, None, profile).tax == pytest.approx(6.4 / 16.4)
