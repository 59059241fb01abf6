"""What is recommended, with times for which the savings can be worked out by hand."""

import csv

import pytest

from dashboard.presentation.tax.recommendation import recommendation_of, ruled_out
from dashboard.presentation.tax.savings import gpu_table
from dashboard.presentation.tax.spreadsheet import tax_csv
from measurements.answers import Question, ask
from measurements.answers.recommendation import Gap, Objection, Support
from measurements.jobs.models import Job
from measurements.models import Backend
from measurements.recorded.conditions import BackendFacts, Treatment
from measurements.samples import Case
from tests.support.episodes import episode_samples
from tests.support.factories import Fake, make_run, store_series

pytestmark = pytest.mark.django_db

SHARED, GVISOR, MACHINE = "shared-kernel", "user-space-kernel", "virtual-machine"
SHELL = [Treatment.RESIDENT_SHELL]


def box(startup, *steps, isolation=SHARED, driver="docker", options=None, **facts):
    """Seconds. It has no verifier, and its teardown is free."""
    fake = Fake(driver=driver, options=options or {}, facts=BackendFacts(isolation=isolation, **facts))
    return fake, episode_samples(startup=startup, steps=steps or (0,), verify=None, teardown=0)


def measure(**boxes):
    run = make_run({name: fake for name, (fake, _) in boxes.items()}, [])
    for name, (_, samples) in boxes.items():
        store_series(run, name, Case("episode"), samples)


def answer(**asked):
    """Ten commands and 10 s of model time."""
    return ask(
        Question.parse({"turns": 10, "model_seconds": 1, "current": "old"} | asked), Job.objects.none()
    )


def objections(advice):
    return {each.name: objection for each, objection in advice.ruled_out.items()}


def test_gvisor_is_not_left_for_a_faster_bubblewrap(command):
    bubblewrap = box(0.1, 0.1, driver="bubblewrap", treatments=SHELL, cpus_seen=8)
    measure(gvisor=box(1, 0.9, isolation=GVISOR), bubblewrap=bubblewrap)
    found = answer(current="")
    assert recommendation_of(found) == (
        "If you use gvisor today, give it a resident shell for its commands: "
        "that would shorten a rollout’s time by up to 40.0%.",
        [
            "The evidence does not support switching from gvisor: no comparable real system was measured.",
            "To measure a resident shell, add a backend like gvisor with the option `resident_shell=true`.",
        ],
    )
    assert ruled_out(found.recommendation) == "Not recommended: bubblewrap (weaker isolation)."

    printed = command("tax", "--turns=10", "--model-seconds=1", "--json")
    rows = {row["backend"]: (row["isolation"], row["not_recommended"]) for row in printed["backends"]}
    assert rows == {"gvisor": (GVISOR, None), "bubblewrap": (SHARED, "weaker_isolation")}
    advice = printed["recommendation"]
    assert (advice["backend"], advice["shell_saved"]) == (None, pytest.approx(8 / 20))
    first, _ = csv.DictReader(b"".join(tax_csv(found)).decode().splitlines())
    assert (first["not_recommended"], first["recommendation_support"]) == (
        "weaker_isolation",
        "no_alternative",
    )
    assert {f"recommendation_{name}" for name in advice} - first.keys() == {
        "recommendation_saving_is_upper_bound"
    }


@pytest.mark.parametrize(
    ("ours", "theirs", "objection", "unknown"),
    [
        (GVISOR, SHARED, Objection.WEAKER_ISOLATION, []),
        (MACHINE, GVISOR, Objection.WEAKER_ISOLATION, []),
        (None, "none", Objection.NO_ISOLATION, []),
        (SHARED, SHARED, None, []),
        (SHARED, GVISOR, None, []),
        (None, MACHINE, None, []),
        (None, GVISOR, None, ["old"]),
        (GVISOR, None, None, ["new"]),
    ],
)
def test_isolation_never_gets_weaker_without_a_word(ours, theirs, objection, unknown):
    measure(old=box(10, isolation=ours), new=box(5, isolation=theirs))
    advice = answer().recommendation
    assert objections(advice).get("new") is objection
    assert [each.name for each in advice.of_unknown_isolation] == unknown
    assert advice.gaps == [Gap.ISOLATION_UNKNOWN] * bool(unknown)


def test_a_stated_isolation_counts_only_where_none_was_found(command):
    start = (
        "--driver=command",
        "--set=start=a {name}",
        "--set=exec=b {name} {command}",
        "--set=stop=c {name}",
    )
    for name in ("old", "new"):
        command("backend", "add", name, *start, f"--isolation={MACHINE}")
    same = {"driver": "command", "options": Backend.objects.get(name="old").options}
    measure(old=box(10, isolation=None, **same), new=box(5, **same))
    assert objections(answer().recommendation) == {"new": Objection.WEAKER_ISOLATION}


def test_a_backend_that_ran_without_the_limits_is_passed_over():
    measure(old=box(10), unlimited=box(1, memory_mb_seen=16_384), new=box(5))
    advice = answer().recommendation
    assert (advice.best.name, objections(advice)) == ("new", {"unlimited": Objection.LIMITS_NOT_APPLIED})


def test_a_gain_that_is_all_the_shells_is_no_reason_to_switch():
    measure(old=box(5, 0.5), new=box(5, 0.1, driver="bubblewrap", treatments=SHELL))
    advice = answer().recommendation
    assert (advice.shell_saving.share.value, advice.saving.share.value) == pytest.approx((4 / 20, 4 / 20))
    assert advice.support is Support.UNCLEAR and advice.shell_comes_first


def test_a_shell_saves_no_more_on_a_command_than_the_quickest_took():
    # The mean command is 0.4 s quicker, but a call costs at most 0.1 s. The rest is the backend's.
    measure(old=box(5, 0.1, 0.9), new=box(5, 0.01, 0.19, driver="bubblewrap", treatments=SHELL))
    advice = answer().recommendation
    assert (advice.shell_saving.share.value, advice.saving.share.value) == pytest.approx((1 / 20, 4 / 20))
    assert (advice.support, advice.shell_comes_first) == (Support.SUPPORTED, False)


def test_the_same_backend_with_a_shell_says_what_it_saves():
    twin = box(5, 0.3, options={"resident_shell": True}, treatments=SHELL)
    measure(old=box(5, 0.5), twin=twin, new=box(5, 0.1, driver="bubblewrap", treatments=SHELL))
    found = answer(rollouts=2, spread=0)
    advice = found.recommendation
    assert (advice.shell.source.name, advice.shell.is_measured, advice.best.name) == ("twin", True, "new")
    assert (advice.shell_saving.share.low, advice.saving.share.value) == pytest.approx((2 / 20, 4 / 20))
    assert found.sweeps[0].settings[0].saving.share.value == pytest.approx(4 / 20)


def test_a_switch_has_one_saving_and_a_shell_has_its_own():
    measure(old=box(5, 0.1, 0.9), new=box(5, 0.01, 0.19, driver="bubblewrap", treatments=SHELL))
    found = answer(gpus=10, price=3)
    advice = found.recommendation
    assert advice.saving == found.savings[advice.best]
    assert (advice.saving.money.value, advice.shell_saving.money.value) == pytest.approx((144, 36))


def test_a_ceiling_from_another_backend_does_not_outrank_a_measured_switch():
    weaker = box(5, 0.1, driver="bubblewrap", treatments=SHELL)
    measure(old=box(5, 0.5, isolation=GVISOR), weaker=weaker, new=box(2, 0.5, isolation=MACHINE))
    advice = answer().recommendation
    assert (advice.shell_saving.share.value, advice.saving.share.value) == pytest.approx((4 / 20, 3 / 20))
    assert not advice.shell_comes_first


def test_an_alternative_that_does_not_pay_gives_way_to_one_that_does():
    Backend.objects.create(name="dear", driver="docker", sandbox_price=50)
    measure(old=box(10), dear=box(1), free=box(5))
    advice = answer(gpus=10, price=3, rollouts=2, spread=0).recommendation
    assert (advice.best.name, advice.support) == ("free", Support.SUPPORTED)


def test_a_backend_that_was_not_measured_alike_is_named():
    measure(old=box(10))
    make_run({"other": Fake()}, [Case("warm")])
    assert recommendation_of(answer()).details == [
        "To compare old with other, measure them together, in one run."
    ]


def test_alternatives_are_ranked_without_their_shells():
    measure(old=box(5, 0.5), shelled=box(4, 0.1, driver="bubblewrap", treatments=SHELL), plain=box(2, 0.5))
    assert answer().recommendation.best.name == "plain"


def test_asynchronous_training_saves_up_to_its_gpu_hours():
    measure(old=box(10), new=box(5))
    assert recommendation_of(answer(gpus=10, price=3)) == (
        "Switch from old to new: it would shorten a rollout’s time by 25.0% to 25.0%, "
        "and save up to 60.0 GPU hours per day, worth up to 180 at your prices.",
        ["To keep up with new, old needs 33.3% more sandboxes."],
    )


@pytest.mark.parametrize(
    ("asked", "money", "is_weighed"),
    [
        ({}, None, False),
        ({"gpus": 10}, None, False),
        ({"gpus": 10, "price": 3}, None, False),
        # 15 sandboxes in flight, at 12 a day.
        ({"gpus": 100, "price": 3, "per_minute": 60}, 1800 - 180, False),
        # Two sandboxes for 15 s in every 20.
        ({"gpus": 10, "price": 3, "rollouts": 2, "spread": 0}, 180 - 18, True),
    ],
)
def test_a_paid_alternative_comes_with_its_price(asked, money, is_weighed):
    Backend.objects.create(name="new", driver="docker", sandbox_price=0.5)
    measure(old=box(10), new=box(5))
    found = answer(**asked)
    worth = found.recommendation.saving and found.recommendation.saving.money
    assert (worth and worth.value) == pytest.approx(money)
    assert (Gap.PRICE_NOT_WEIGHED not in found.recommendation.gaps) == is_weighed
    assert recommendation_of(found).title.endswith("a cost of 0.5 per sandbox-hour.")


def test_a_remote_alternative_is_not_taken_for_free():
    measure(old=box(10), new=box(5, remote=True))
    advice = answer(gpus=10, price=3).recommendation
    assert (advice.gaps, advice.saving.money) == ([Gap.PRICE_UNKNOWN], None)
    assert "requires the price per sandbox-hour of new" in gpu_table(answer(gpus=10, price=3)).caption
