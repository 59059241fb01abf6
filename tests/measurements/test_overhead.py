import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from measurements.samples import Case, Sample, Status
from measurements.statistics.summary import summarize
from measurements.tax.estimate import environment_tax
from measurements.tax.overhead import ALONE, overhead_of
from measurements.tax.profile import Profile
from measurements.tax.savings import Candidate, Fleet, saving
from measurements.tax.work import lowest_work
from tests.support.episodes import episode_samples, episodes

PROFILE = Profile(turns=10, model_seconds=1, spread=0)


def test_a_long_command_is_taxed_but_is_no_overhead():
    process = episodes(startup=0.002, steps=(60,), verify=None, teardown=0.001)
    docker = episodes(startup=0.3, steps=(60.07,), verify=None, teardown=0.2)
    work, profile = lowest_work({"docker": docker, "process": process}), Profile(model_seconds=40)
    assert (work.backends, work.step.seconds, work.verifier) == (["process"], pytest.approx(60), None)
    overhead = overhead_of(process, None, profile, work)
    assert environment_tax(process, None, profile).tax == pytest.approx(0.6, abs=1e-5)
    assert (overhead.share, overhead.work_share) == pytest.approx((0.003 / 2000.003, 1200 / 2000.003))
    assert not overhead.at_least
    assert overhead_of(docker, None, profile, work).share == pytest.approx(1.9 / 2001.9)
    assert overhead_of(process, None, profile, None).share == pytest.approx(overhead.share)


def test_the_example_in_the_manual():
    a, b = (
        episodes(startup=3, steps=(0.25,), verify=1.5, teardown=0.5),
        episodes(startup=0.4, steps=(0.2,), verify=1),
    )
    work, profile = lowest_work({"a": a, "b": b}), Profile()
    shares = [
        (environment_tax(each, None, profile).tax, overhead_of(each, None, profile, work).share)
        for each in (a, b)
    ]
    assert [round(100 * share, 1) for pair in shares for share in pair] == [20, 10, 12.1, 1.1]
    saved = saving(Candidate(a, None), Candidate(b, None), Profile(rollouts=64, spread=0), Fleet(100, 2))
    assert (saved.gpu_hours.value, saved.money.value) == pytest.approx((216, 432))


@pytest.mark.parametrize("rollouts", [1, 8])
def test_it_is_the_tax_against_an_environment_that_costs_only_the_work(rollouts):
    warm, cold = episodes(noise=0.3), episodes(startup=9, steps=(1, 2), noise=0.3)
    bare = episodes(startup=0, steps=(0.05,), verify=0.2, teardown=0)
    profile = PROFILE.changed(rollouts=rollouts, spread=0.5, cold_share=0.2, train_seconds=3)
    overhead = overhead_of(warm, cold, profile, lowest_work({"a": warm, "bare": bare}))
    ours, least = environment_tax(warm, cold, profile), environment_tax(bare, None, profile)
    assert overhead.share == pytest.approx(1 - least.iteration_seconds / ours.iteration_seconds, rel=1e-3)
    assert overhead.low < overhead.share < overhead.high < ours.high


def test_steps_and_the_verifier_each_have_their_own_fastest_backend():
    work = lowest_work({"a": episodes(steps=(1,), verify=9), "b": episodes(steps=(2,), verify=5)})
    assert (work.backends, work.step.seconds, work.verifier.seconds) == (["a", "b"], 1, 5)


@pytest.mark.parametrize("rollouts", [1, 8])
def test_one_backend_alone_has_at_least_its_startup_and_teardown(rollouts):
    alone, profile = episodes(noise=0.3, trials=80), PROFILE.changed(rollouts=rollouts)
    tax, overhead = environment_tax(alone, None, profile), overhead_of(alone, None, profile, None)
    assert lowest_work({"alone": alone, "no commands": episodes(steps=(), verify=None)}) is None
    assert overhead.share == pytest.approx(tax.startup_share + tax.teardown_share)
    assert overhead.at_least_reasons == (ALONE,)


def test_a_verifier_that_one_backend_ran_is_all_work():
    ours = episodes(steps=(0.3,), verify=5)
    work = lowest_work({"ours": ours, "other": episodes(steps=(0.1,), verify=None)})
    overhead = overhead_of(ours, None, PROFILE, work)
    assert (overhead.share, overhead.at_least) == (pytest.approx(3.1 / 19.1), True)


def test_work_that_a_backend_did_not_do_does_not_hide_its_startup():
    work = lowest_work({"a": episodes(verify=30), "b": episodes(verify=40)})
    overhead = overhead_of(episodes(steps=(), verify=None), None, PROFILE, work)
    assert (overhead.share, overhead.work_share) == pytest.approx((1.1 / 11.1, 0))


def test_a_failed_trial_is_overhead_and_does_not_lower_the_work():
    samples = [*episode_samples(steps=(1,), trials=3), Sample(3, "startup", Status.FAILED, lost_ms=8000)]
    flaky = summarize(Case("episode"), samples)
    work = lowest_work({"flaky": flaky, "slow": episodes(steps=(2,))})
    assert work.step.seconds == pytest.approx(1)
    assert overhead_of(flaky, None, PROFILE, work).share == pytest.approx(3.1 / 23.6)


def test_a_backend_with_no_successful_warm_trial_does_not_set_the_work():
    samples = [
        Sample(0, "startup", Status.FAILED),
        Sample(1, "startup", duration_ms=1, warm_up_error="no answer"),
    ]
    broken = summarize(Case("episode"), samples)
    assert lowest_work({"broken": broken, "a": episodes(), "b": episodes(steps=(2,))}).backends == ["a"]


def test_the_fastest_backends_noisy_commands_do_not_widen_its_interval():
    fastest = episodes(startup=0.001, steps=(60,), teardown=0.001, noise=0.2)
    work = lowest_work({"fastest": fastest, "other": episodes(steps=(90,), verify=2)})
    assert overhead_of(fastest, None, PROFILE, work).high < 1e-5


def test_there_are_no_bounds_where_the_work_has_too_few_trials():
    work = lowest_work({"few": episodes(steps=(0.01,), trials=5), "ours": episodes()})
    assert overhead_of(episodes(), None, PROFILE, work).low is None
    assert overhead_of(None, None, PROFILE, work) is None


SECONDS = st.floats(0, 100)
BACKENDS = st.builds(
    episodes,
    startup=SECONDS,
    steps=st.lists(SECONDS, max_size=2),
    verify=st.none() | SECONDS,
    trials=st.just(6),
    noise=st.floats(0, 1),
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(BACKENDS, BACKENDS, BACKENDS, st.sampled_from([1, 16]), st.sampled_from([0, 2]))
def test_it_lies_between_nothing_and_the_tax(ours, one, another, rollouts, model_seconds):
    profile = Profile(rollouts=rollouts, model_seconds=model_seconds)
    overhead = overhead_of(ours, None, profile, lowest_work({"one": one, "another": another}))
    assert 0 <= overhead.low <= overhead.share <= overhead.high <= 1
    assert overhead.share + overhead.work_share == pytest.approx(environment_tax(ours, None, profile).tax)
