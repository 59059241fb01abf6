from dataclasses import replace

import pytest

from measurements.tax.estimate import environment_tax
from measurements.tax.profile import Profile
from measurements.tax.savings import Candidate, Estimate, Fleet, sandboxes_needed, saving
from tests.support.episodes import episodes

PROFILE = Profile(turns=10, model_seconds=1, spread=0, rollouts=8, train_seconds=5)
ASYNCHRONOUS = PROFILE.changed(rollouts=1, train_seconds=0)
FLEET = Fleet(gpus=100, price=2)


def starting_in(seconds, price=None, **more):
    return Candidate(episodes(startup=seconds, steps=(0,), verify=None, teardown=0, **more), None, price)


def test_gpus_are_saved_by_the_share_that_an_iteration_gets_shorter():
    saved = saving(starting_in(5), starting_in(1), PROFILE, FLEET)
    assert (saved.gpu_hours.value, saved.money.value) == pytest.approx((2400 * 4 / 20, 4800 * 4 / 20))
    assert saving(starting_in(1), starting_in(5), PROFILE, FLEET).money.value == pytest.approx(-4800 * 4 / 16)


@pytest.mark.parametrize(("ours", "theirs"), [(0.1, 0.5), (None, 0.5), (0.1, None)])
def test_money_is_less_the_difference_in_what_the_sandboxes_cost(ours, theirs):
    rollouts_a_day = 8 * 86_400 / 20
    dearer = rollouts_a_day * (11 * (theirs or 0) - 15 * (ours or 0)) / 3600
    saved = saving(starting_in(5, ours), starting_in(1, theirs), PROFILE, FLEET)
    assert (saved.gpu_hours.value, saved.money.value) == pytest.approx((480, 960 - dearer))


def test_asynchronous_training_pays_up_to_the_throughput_that_it_loses():
    saved = saving(starting_in(5), starting_in(2, price=0.5), ASYNCHRONOUS, Fleet(100, 2, per_minute=60))
    # A life of 12 s in place of 15. One rollout a second keeps 12 sandboxes alive, at 12 a day each.
    figures = (saved.gpu_hours.value, saved.money.value, saved.extra_sandboxes.value)
    assert figures == pytest.approx((480, 960 - 144, 0.25))
    assert saved.is_upper_bound
    assert not saving(starting_in(5), starting_in(2), PROFILE, FLEET).is_upper_bound


def test_what_cannot_be_known_is_none():
    slow, fast = starting_in(5), starting_in(1)
    assert saving(slow, replace(fast, is_elsewhere=True), PROFILE, FLEET).money is None
    assert saving(slow, starting_in(1, price=1), ASYNCHRONOUS, FLEET).money is None
    assert saving(slow, Candidate(None, None), PROFILE, FLEET) is None
    assert saving(slow, fast, PROFILE, Fleet(8)).money is None
    assert saving(slow, starting_in(1, trials=5), PROFILE, FLEET).money.low is None


@pytest.mark.parametrize(("ours", "theirs"), [(0.3, 0), (0, 0.3)])
def test_noise_in_either_backend_widens_the_range(ours, theirs):
    money = saving(starting_in(5, noise=ours), starting_in(4, noise=theirs), PROFILE, FLEET).money
    assert money.low + 10 < money.value < money.high - 10


def test_two_backends_are_resampled_apart_but_one_saves_nothing_on_itself():
    one, twin = starting_in(5, noise=0.3), starting_in(5, noise=0.3)
    assert saving(one, one, PROFILE, FLEET).money == Estimate(0, 0, 0)
    money = saving(one, twin, PROFILE, FLEET).money
    assert money.low < money.value == 0 < money.high


def test_sandboxes_in_flight_are_arrivals_times_a_life():
    tax = environment_tax(starting_in(5).warm, None, PROFILE)
    assert [sandboxes_needed(tax, rate) for rate in (0, 4, 5, 1000)] == [0, 1, 2, 250]
