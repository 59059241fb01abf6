import pytest

from measurements.answers import Question
from measurements.errors import InputError
from measurements.tax.profile import Profile


def test_it_gives_back_just_what_was_chosen():
    address = {
        "turns": ["20"],
        "spread": [""],
        "backend": ["a", "", "a", "b"],
        "price": ["0.0"],
        "page": ["2"],
    }
    question = Question.parse(address | {"gpus": ["1", "8"]})
    assert question.chosen() == {"turns": "20", "gpus": "8", "price": "0", "backend": ["a", "b"]}
    assert Question.parse({}).chosen() == {}


@pytest.mark.parametrize("value", [0.1 + 0.2, 1e-320, 1 / 3])
def test_a_number_survives_a_link_exactly(value):
    question = Question.parse({"cold_share": value})
    assert Question.parse(question.chosen()) == question


def test_it_asks_for_every_part_of_a_profile():
    assert Question.parse(Profile().model_dump()).workload == Profile().model_dump()


@pytest.mark.parametrize(
    ("values", "field", "words"),
    [
        ({"turns": "abc"}, "turns", "must be a whole number"),
        ({"turns": 0}, "turns", "must be at least 1"),
        ({"rollouts": 10**9}, "rollouts", "must be at most 100,000"),
        ({"spread": "nan"}, "spread", "must be a finite number"),
        ({"cold_share": 2}, "cold_share", "must be at most 1"),
        ({"price": 2}, "price", "requires GPUS"),
        ({"concurrency": 0}, "concurrency", "must be at least 1"),
        ({"cache": "hot"}, "cache", "must be one of warm, cold"),
        ({"section": "ours"}, "section", "must be one of measured, elsewhere"),
        ({"run": "a", "board": "b"}, "board", "cannot be given with RUN"),
        ({"job": "a", "profile": "b"}, "profile", "cannot be given with JOB"),
        ({"run": list("1234567")}, "run", "must have 6 or fewer items"),
    ],
)
def test_a_refusal_carries_its_field_and_spells_it_as_the_user_does(values, field, words):
    with pytest.raises(InputError) as refusal:
        Question.parse(values, str.upper)
    assert (refusal.value.field, str(refusal.value)) == (field, f"{field.upper()} {words}")


def test_every_wrong_field_is_refused_at_once():
    with pytest.raises(InputError) as refusal:
        Question.parse({"turns": "0", "gpus": "x", "scenario": "tepid", "backend": ["a\0"]})
    assert refusal.value.by_field.keys() == {"turns", "gpus", "scenario", "backend"}
