import pytest

from measurements.errors import InputError
from measurements.samples import Case
from measurements.selection import (
    Selection,
    cases_of,
    choose_case,
    choose_run,
    newest_run,
    participant_spans,
    participants_of,
    runs_holding,
    series_of,
    tax_series,
    why_no_result,
)
from tests.support.factories import EVERY_CASE, Fake, make_run


@pytest.mark.parametrize(
    ("selection", "case"),
    [
        (Selection(), Case("warm")),
        (Selection(cache="cold"), Case("cold", "cold")),
        (Selection("cold"), Case("cold", "cold")),
        (Selection("episode"), Case("episode")),
        (Selection("steady"), Case("steady", variant="20/s")),
        (Selection(concurrency=4), Case("burst", "warm", 4)),
        (Selection("burst", "cold"), Case("burst", "cold", 4)),
    ],
)
def test_a_selection_finds_its_one_case(selection, case):
    assert choose_case(EVERY_CASE, selection) == case


@pytest.mark.parametrize(
    ("said", "message"),
    [
        ({"scenario": "burst"}, "needs a concurrency: one of 4, 16"),
        ({"scenario": "quota"}, "needs a variant: one of 'fixed', 'elastic'"),
        ({"concurrency": 5}, r"no result for burst \(5 at once\); there is warm; cold"),
        ({"scenario": "tepid"}, "no scenario is named 'tepid'"),
        ({"cache": "hot"}, "warm or cold"),
        ({"concurrency": 0}, "at least 1"),
    ],
)
def test_a_selection_that_fits_no_case_or_several_says_what_there_is(said, message):
    with pytest.raises(InputError, match=message):
        choose_case(EVERY_CASE, Selection(**said))


def test_the_newest_run_must_hold_every_backend_and_any_scenario_named(db):
    both = make_run(["a", "b"], ["cold"], rounds=1)
    newest = make_run(["a", "c"], ["warm"], rounds=1)
    assert (newest_run(), newest_run(["a", "b"])) == (newest, both)
    assert choose_run(None, ["a"], Selection(cache="cold")) == both
    with pytest.raises(InputError, match="no finished run holds 'b' and 'c'"):
        newest_run(["b", "c"])
    with pytest.raises(InputError, match="no backend named 'c'; it has a, b"):
        participants_of(both, ["c"])


def test_a_run_is_found_by_more_names_than_sqlite_can_join(db):
    names = [f"backend-{number}" for number in range(70)]
    run = make_run(names, [])
    assert newest_run(names) == run


def test_cases_come_in_the_order_of_pages(db):
    cases = [
        Case("warm"),
        Case("burst", "warm", 2),
        Case("steady", variant="5/s"),
        Case("steady", variant="20/s"),
    ]
    assert cases_of(participants_of(make_run(["a", "b"], cases[::-1], rounds=1))) == cases


def test_a_tax_prefers_the_episode_of_each_backend_that_has_one(db):
    run = make_run({"a": 10, "b": Fake(unsupported={"episode": "no Python"})}, EVERY_CASE, rounds=1)
    a, b = (tax_series(participant) for participant in participants_of(run))
    assert (a.warm.case, a.cold.case) == (Case("episode"), Case("episode", "cold"))
    assert (b.warm.case, b.cold.case) == (Case("warm"), Case("cold", "cold"))


def test_a_metric_that_a_backend_lacks_has_its_reason(db):
    (participant,) = participants_of(make_run(["dsec-style"], ["state"], rounds=1))
    series = series_of(participant, Case("state"))
    assert why_no_result(participant, series, "fork") == "not supported: it cannot fork"
    assert why_no_result(participant, series, "pause") == ""
    assert why_no_result(participant, series_of(participant, Case("warm"))) == "not measured"


@pytest.mark.django_db
def test_backends_that_came_and_went_are_found_among_the_rest():
    assert participant_spans() == {}
    runs = [make_run(names, []) for names in (["old", "kept"], ["kept"], ["kept", "new"])]

    spans = {name: (ids[0], ids[-1]) for name, ids in participant_spans().items()}
    old, first_kept, _, last_kept, new = (each.pk for run in runs for each in run.participants.all())
    assert spans == {"old": (old, old), "kept": (first_kept, last_kept), "new": (new, new)}
    assert list(runs_holding(["kept"])) == runs[::-1]
    assert list(runs_holding(["kept", "old"])) == runs[:1]
    assert not runs_holding(["old", "new"])
    assert not runs_holding(["kept", "nobody"])


def test_with_no_case_named_a_warm_run_is_preferred_to_a_newer_one(db):
    warm = make_run(["a"], ["warm"], rounds=1)
    steady = make_run(["a", "b"], ["steady"], rounds=1)
    assert choose_run(None, ["a"], Selection()) == warm
    assert choose_run(None, ["a", "b"], Selection()) == steady
    with pytest.raises(InputError, match="no finished run holds 'b' and the warm scenario"):
        choose_run(None, ["b"], Selection("warm"))
