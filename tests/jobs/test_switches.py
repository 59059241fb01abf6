"""What was measured here about a job's backend and the others. Every time is made up."""

from datetime import timedelta
from pathlib import Path

import pytest
from django.utils import timezone

from measurements.errors import InputError
from measurements.jobs.models import Replay
from measurements.jobs.schedule.change import Change
from measurements.jobs.schedule.prediction import Measured, Prediction
from measurements.jobs.schedule.recorded import RecordedJob
from measurements.jobs.storing import audit_logs
from measurements.recorded.conditions import BackendFacts, Host, Treatment
from measurements.recorded.isolation import Isolation
from measurements.selection.cases import Selection
from measurements.selection.choosing import ResultSource
from measurements.selection.objections import Objection
from measurements.selection.switches import Switches
from measurements.storage.pruning import prune
from tests.support.factories import CONDITIONS, Fake, make_run
from tests.support.replays import store_replay, timed, write_steps

pytestmark = pytest.mark.django_db

TINY = Path(__file__).parent / "failing/schedule/tiny.csv"
ELSEWHERE = CONDITIONS.model_copy(update={"host": Host(name="another", cpu="CPU", cores=2, memory_mb=1)})
FAST = timed(0.25, lambda seconds: seconds - 0.5, 0.125)
FASTER_BY = pytest.approx({"startup": -0.75, "exec": -0.5, "teardown": -0.375})


@pytest.fixture
def job_of(tmp_path):
    return lambda **shape: audit_logs([write_steps(tmp_path / "log.csv", **shape)]).job


@pytest.fixture
def job(job_of):
    return job_of()


def recorded(job):
    return RecordedJob(job.read_columns())


def steady(ms, **more):
    """A fifth of its startup is the first command, and each other command takes a tenth."""
    return Fake(ms, noise=0, **more)


def isolated(ms, isolation, *treatments, **more):
    return steady(ms, facts=BackendFacts(isolation=isolation, treatments=treatments), **more)


def test_the_board_gives_each_phases_difference_and_counts_the_first_command_once(job):
    run = make_run({"docker": Fake(1000), "new": Fake(200)}, ["warm"])
    switch = Switches(job).found["new"]
    truth = {"startup": -0.72, "exec": -0.08, "teardown": -0.16}
    assert switch.difference.seconds == pytest.approx(truth, rel=0.03)
    low, high = switch.difference.bounds
    assert all(low[phase] < its < high[phase] < 0 for phase, its in switch.difference.seconds.items())
    assert (switch.run, switch.is_replayed, switch.objection) == (run, False, None)


def test_too_few_trials_give_a_difference_with_no_bounds(job):
    make_run({"docker": 1000, "new": 200}, ["warm"], rounds=3)
    store_replay(job, {"docker": timed(), "replayed": FAST}, rollouts=12)
    assert {name: each.bounds for name, each in Switches(job).differences.items()} == {
        "new": None,
        "replayed": None,
    }


def test_a_backend_that_was_not_measured_here_has_no_stand_in(job_of):
    job = job_of(backend="modal")
    make_run({"docker": 1000, "new": 200}, ["warm"])
    make_run({"modal": 900}, ["warm"], origin="imported")
    switches = Switches(job)
    assert (switches.own, switches.differences, switches.slow_phases(recorded(job))) == (None, {}, [])
    assert "modal, was not measured here" in switches.why_not("new")
    assert Switches(job, "docker").recommendable == ["new"]


@pytest.mark.parametrize(
    ("asked", "field"), [({"current": "nope"}, "current"), ({"names": ["nope"]}, "backend")]
)
def test_an_unknown_name_is_refused(job, asked, field):
    make_run({"docker": 1000}, ["warm"])
    with pytest.raises(
        InputError, match="no backend named 'nope' was measured here; choose from docker"
    ) as error:
        Switches(job, **asked)
    assert error.value.field == field


def test_only_what_is_as_safe_and_alike_is_recommended(job):
    kernel, shell = Isolation.USER_SPACE_KERNEL, Treatment.RESIDENT_SHELL
    backends = {
        "docker": isolated(1000, kernel),
        "twin": isolated(900, kernel, shell, options={"resident_shell": True}),
        "vm": isolated(500, Isolation.VIRTUAL_MACHINE),
        "weaker": isolated(100, Isolation.SHARED_KERNEL),
        "unlimited": isolated(100, kernel, Treatment.LIMITS_NOT_APPLIED),
        "ours": isolated(100, kernel, family="reference"),
        "flaky": isolated(100, kernel, failure_rate=0.5),
    }
    make_run(backends, ["warm"], rounds=6)
    make_run({"far": 100}, ["warm"], rounds=6, conditions=ELSEWHERE)
    switches = Switches(job)
    assert {name: each.objection for name, each in switches.found.items()} == {
        "twin": None,
        "vm": None,
        "weaker": Objection.WEAKER_ISOLATION,
        "unlimited": Objection.LIMITS_NOT_APPLIED,
        "ours": Objection.REFERENCE,
    }
    assert switches.recommendable == ["twin", "vm"]
    assert [name for name, each in switches.found.items() if each.gains_shell] == ["twin"]
    assert switches.why_not("weaker") == ""
    assert switches.why_not("docker") == "the job already runs on docker"
    assert switches.why_not("flaky") == "flaky cannot be compared with docker (too many failed trials)"
    assert switches.why_not("far").endswith(
        f"conditions); run `envtax measure docker far --job {job.short_id}`"
    )
    assert Switches(job, names=["vm", "docker"]).differences.keys() == {"vm"}


def test_each_backend_is_compared_in_the_most_lifelike_scenario_that_it_shares(job):
    make_run(
        {"docker": 1000, "both": 500, "plain": Fake(unsupported={"episode": "no"})},
        ["warm", "episode"],
        rounds=2,
    )

    def scenarios(**asked):
        return {name: each.result.case.scenario for name, each in Switches(job, **asked).found.items()}

    assert scenarios() == {"both": "episode", "plain": "warm"}
    assert scenarios(selection=Selection("warm")) == {"both": "warm", "plain": "warm"}


def test_the_newest_replay_on_both_is_used_unless_other_results_are_chosen(job):
    older = store_replay(job, {"docker": timed(), "new": timed(0.5)})
    newer = store_replay(job, {"docker": timed(), "new": FAST})
    store_replay(job, {"docker": timed(9)})
    board = make_run({"docker": 1000, "new": 200, "third": 300}, ["warm"], rounds=2)
    found = Switches(job).found
    assert (found["new"].run, found["third"].run, found["new"].difference.seconds) == (
        newer,
        board,
        FASTER_BY,
    )
    for run in (older, board):
        assert Switches(job, source=ResultSource([str(run)])).found["new"].run == run


def test_like_replays_of_each_backend_are_compared(job):
    store_replay(job, {"docker": timed()})
    store_replay(job, {"new": FAST})
    store_replay(job, {"far": FAST}, conditions=ELSEWHERE)
    store_replay(job, {"shorter": FAST}, rollouts=24)
    assert {name: each.seconds for name, each in Switches(job).differences.items()} == {"new": FASTER_BY}


@pytest.mark.parametrize(("shape", "options"), [({"status": 127}, {}), ({}, {"concurrency": 12})])
def test_a_replay_on_the_wrong_image_or_under_more_load_gives_no_difference(job, shape, options):
    store_replay(job, {"docker": timed(**shape), "new": timed(0.1, **shape)}, **options)
    assert Switches(job).differences == {}
    make_run({"docker": 1000, "new": 200}, ["warm"], rounds=2)
    assert not Switches(job).found["new"].is_replayed


@pytest.mark.parametrize("shape", [{"fails_every": 1}, {"fails_every": 4}, {"status": 1}])
def test_the_board_does_not_hide_that_a_backend_failed_the_jobs_commands(job, shape):
    make_run({"docker": 1000, "new": 200}, ["warm"], rounds=2)
    store_replay(job, {"docker": timed(), "new": timed(0.1, **shape)})
    assert Switches(job).differences == {}


def test_a_rare_failure_costs_what_it_lost(job):
    store_replay(job, {"docker": timed(), "new": timed(fails_every=36)})
    assert Switches(job).differences["new"].seconds == pytest.approx(
        {"startup": 60 / 70, "exec": 0, "teardown": 0}
    )


def test_the_variety_of_a_jobs_commands_does_not_widen_the_bounds(job_of):
    job = job_of(command=lambda place: 1 + place**2)
    store_replay(job, {"docker": timed(), "new": FAST})
    assert Switches(job).differences["new"].bounds == (FASTER_BY, FASTER_BY)


def test_every_command_of_a_turn_counts():
    job = audit_logs([TINY]).job
    like_the_job = timed(0.7, teardown=0.3)
    store_replay(job, {"docker": like_the_job, "new": timed(0.7, lambda _: 1e-6, 0.3)})
    switches, as_run = Switches(job), recorded(job)
    switched = Prediction(as_run, Change(backend="new"), Measured(switches.differences))
    assert switched.saved == pytest.approx(Prediction(as_run, Change(free="exec")).saved, abs=0.002)


def test_what_long_commands_save_is_not_lost_on_short_ones(job_of):
    job = job_of(slots=1, command=lambda place: 9 if place % 4 else 0.1)
    store_replay(job, {"docker": timed(), "new": timed(command=lambda seconds: seconds / 3)})
    as_run = recorded(job)
    saved = Prediction(as_run, Change(backend="new"), Measured(Switches(job).differences)).saved
    assert saved * as_run.step_seconds == pytest.approx((9 * 9 + 3 * 0.1) * 2 / 3)


def test_what_a_replay_showed_outlives_its_samples(job):
    store_replay(job, {"docker": timed(), "new": FAST})
    store_replay(job, {"docker": timed(2)}, concurrency=6)
    assert prune(timezone.now() + timedelta(days=1)).samples
    assert Switches(job).differences["new"].seconds == FASTER_BY
    assert [each.concurrency for each in Switches(job).slowdowns(recorded(job))] == [6]


def test_a_replay_that_an_earlier_release_stored_still_gives_the_difference(job):
    store_replay(job, {"docker": timed(), "new": FAST})
    replay = Replay.objects.get()
    replay.outcomes = [
        {key: each[key] for key in each.keys() - {"times", "seconds"}} for each in replay.outcomes
    ]
    replay.save()
    assert Switches(job).differences["new"].seconds == FASTER_BY


def slowdowns(job):
    return {each[:2]: pytest.approx(each.factors) for each in Switches(job).slowdowns(recorded(job))}


def test_a_slowdown_is_the_replays_time_over_the_jobs_own(job_of):
    job = job_of(starts=1, steps=6, size=12, slots=6, command=8)
    loaded = timed(1.5, lambda seconds: 3 * seconds, 1)
    store_replay(job, {"docker": loaded, "other": timed(9)}, concurrency=12)
    store_replay(job, {"docker": loaded}, starts=4)
    store_replay(job, {"docker": timed(9)}, concurrency=12, speed=2)
    store_replay(job, {"docker": timed(9)}, concurrency=2)
    factors = {"startup": 1.5, "exec": 3, "teardown": 2}
    assert slowdowns(job) == {(12, 1): factors, (6, 4): factors}


def test_a_replay_at_the_jobs_own_load_takes_this_hosts_speed_out_of_a_slowdown(job):
    store_replay(job, {"docker": timed(1.5, lambda seconds: 3 * seconds, 1)}, concurrency=12)
    store_replay(job, {"docker": timed(0.5, lambda seconds: 2 * seconds, 1)})
    assert slowdowns(job) == {(12, 12): {"startup": 3, "exec": 1.5, "teardown": 1}}


def test_a_phase_is_slow_only_by_its_own_time(job_of):
    job = job_of(starts=1, slots=12)  # a start takes 1 s, and 6.5 s with its wait
    make_run({"docker": steady(500, teardown_ms=100)}, ["warm"], rounds=2)
    assert Switches(job).slow_phases(recorded(job)) == [("teardown", 0.5, pytest.approx(0.1))]
    store_replay(job, {"docker": timed(0.5, lambda seconds: seconds / 4)})
    assert Switches(job).slow_phases(recorded(job)) == [("exec", pytest.approx(2), pytest.approx(0.5))]
