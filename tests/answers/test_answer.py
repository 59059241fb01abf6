"""The choices that a question leaves to envtax."""

import pytest

from measurements.answers import NothingMeasured, Question, ask
from measurements.errors import InputError
from measurements.jobs.models import Job
from measurements.models import Backend
from measurements.samples import Case
from tests.support.factories import Fake, make_run

pytestmark = pytest.mark.django_db

LIFECYCLE = ["warm", "cold"]


def answer(**values):
    return ask(Question.parse(values), Job.objects.all())


def groups(found):
    return [[each.name for each in group] for group in found.taxes.groups]


def test_the_costliest_real_system_is_assumed_and_no_gpus_are():
    make_run({"fast": 100, "slow": 900, "ours": Fake(5000, family="reference")}, LIFECYCLE, rounds=2)
    found = answer(rollouts=8)
    assert (found.current.name, found.is_assumed, found.fleet, found.savings) == ("slow", True, None, {})


def test_the_backend_in_use_gets_an_answer_from_what_it_has():
    make_run({"docker": 3000, "fast": 100, "other": 200}, LIFECYCLE, rounds=6)
    make_run({"fast": 100, "other": 200}, ["episode"], rounds=6)
    assert answer().case == answer(current="other").case == Case("episode")
    found = answer(current="docker", gpus=8, rollouts=4)
    assert (found.case, found.current.name, found.is_assumed) == (Case("warm"), "docker", False)
    assert found.savings[found.taxes.named("fast")].gpu_hours.low > 0
    assert found.halves["cold"].current.name == "docker"
    named = answer(current="docker", scenario="episode")
    assert named.why_no_current == "docker has no tax in episode: not measured"


def test_a_cold_share_takes_the_scenario_in_which_the_backend_in_use_started_cold():
    make_run({"docker": 3000, "fast": 100}, [*LIFECYCLE, Case("episode")], rounds=2)
    make_run({"fast": 100}, ["episode"], rounds=2)
    found = answer(current="docker", cold_share=0.5)
    assert (found.case, groups(found)) == (Case("warm"), [["fast", "docker"]])


def test_a_backend_that_lacks_a_kind_of_start_is_compared_with_no_other():
    lacking = {"no-cold": Fake(1, unsupported={"cold": "no"}), "no-warm": Fake(1, unsupported={"warm": "no"})}
    make_run({"slow": 900, "fast": 300, **lacking}, LIFECYCLE, rounds=6)
    found = answer(cold_share=0.5, gpus=8, rollouts=4)
    assert groups(found) == [["fast", "slow"], ["no-cold"]]
    assert [each.name for each in found.taxes.untaxed] == ["no-warm"]
    assert (found.current.name, found.recommendation.best.name) == ("slow", "fast")
    assert [each.name for each in found.savings] == ["fast", "slow"]
    assert answer(cold_share=0.5, current="no-cold").recommendation.best is None
    assert groups(answer()) == [["no-cold", "fast", "slow"]]


@pytest.mark.parametrize(
    ("values", "case", "cold_share"),
    [
        ({"cache": "cold"}, Case("cold", "cold"), 1),
        ({"scenario": "warm", "cold_share": 1}, Case("cold", "cold"), 1),
        ({"cache": "cold", "cold_share": 0}, Case("warm"), 0),
        ({"scenario": "cold", "cold_share": 0.5}, Case("warm"), 0.5),
    ],
)
def test_a_tax_is_called_cold_only_where_every_start_is(values, case, cold_share):
    make_run(["a"], LIFECYCLE, rounds=2)
    found = answer(**values)
    assert (found.case, found.current.tax.profile.cold_share) == (case, cold_share)


def test_a_pinned_board_lists_its_backends_in_the_same_order():
    make_run(["a", "b"], ["warm"], rounds=1)
    make_run(["a"], ["warm"], rounds=1)
    live = answer()
    assert answer(board=live.board).results.all_names == live.results.all_names == ["b", "a"]


def test_a_pinned_question_keeps_its_answer_after_newer_runs():
    make_run({"a": 100, "b": 900}, LIFECYCLE, rounds=2)
    before = answer(turns=5)
    pinned = before.question.pinned(before.results).chosen()
    assert pinned.keys() == {"turns", "board"}
    make_run({"a": 5000, "c": 10}, ["warm", "episode"], rounds=2)
    after = answer(**pinned)
    assert (after.case, after.current.name, after.current.tax) == (before.case, "b", before.current.tax)
    assert answer(turns=5).version() != before.version()


@pytest.mark.parametrize("field", ["job", "profile", "current", "backend", "run", "board", "variant"])
def test_a_name_that_fits_nothing_is_refused_with_its_field(field):
    make_run(["a"], ["warm"], rounds=1)
    with pytest.raises(InputError, match="nope") as refusal:
        answer(**{field: "nope"})
    assert refusal.value.field == field


def test_results_that_give_no_tax_are_not_the_questions_fault():
    with pytest.raises(NothingMeasured):
        answer()
    make_run(["a"], ["quota"], rounds=1)
    with pytest.raises(NothingMeasured):
        answer()


def test_with_only_imported_results_a_refusal_names_what_they_have():
    make_run({"a": 100}, ["warm"], rounds=2, origin="imported")
    with pytest.raises(InputError, match=r"^no result for burst; there are results for warm$"):
        answer(scenario="burst")


@pytest.mark.parametrize("origin", ["imported", "uploaded"])
def test_a_result_from_elsewhere_with_no_price_is_not_free(origin):
    make_run({"slow": 900, "fast": 100}, ["warm"], rounds=2, origin=origin)
    saved = answer(gpus=8, price=2, per_minute=60).recommendation.saving
    assert (saved.gpu_hours.value > 0, saved.money) == (True, None)


def test_an_imported_result_takes_the_price_of_the_backend_with_its_name():
    make_run({"slow": 900, "fast": 100}, ["warm"], rounds=2, origin="imported")
    for name in ("slow", "fast"):
        Backend.objects.create(name=name, driver="e2b", sandbox_price=0)
    asked = {"gpus": 8, "price": 2, "per_minute": 60}
    before = answer(**asked)
    version, money = before.version(), before.recommendation.saving.money.value
    Backend.objects.filter(name="fast").update(sandbox_price=0.5)
    after = answer(**asked)
    bill = after.taxes.named("fast").tax.sandbox_seconds * 24 * 0.5
    assert after.savings[after.taxes.named("fast")].money.value == pytest.approx(money - bill)
    assert after.version() != version


@pytest.mark.parametrize("route", ["/", "/tax/", "/api/v1/tax"])
def test_a_parameter_with_an_options_hyphens_is_refused(client, route):
    make_run({"a": 100}, LIFECYCLE, rounds=2)
    assert "cold_share in place of cold-share" in client.get(f"{route}?cold-share=0.5").content.decode()
