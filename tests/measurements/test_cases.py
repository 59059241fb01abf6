import pytest

from measurements.errors import InputError
from measurements.samples import Case
from measurements.selection.cases import Selection, cases_of, fitting_cases, usual_case
from measurements.selection.latest import newest_participant_ids
from measurements.selection.result import absence_of, series_of
from tests.support.factories import EVERY_CASE, make_run


@pytest.mark.parametrize(
    ("selection", "case"),
    [
        (Selection(), Case("warm")),
        (Selection(cache="cold"), Case("cold", "cold")),
        (Selection("cold"), Case("cold", "cold")),
        (Selection("episode"), Case("episode")),
        (Selection("steady"), Case("steady", rate=20)),
        (Selection(concurrency=4), Case("burst", "warm", 4)),
        (Selection("burst"), Case("burst", "warm", 16)),
        (Selection("burst", "cold"), Case("burst", "cold", 4)),
    ],
)
def test_a_selection_finds_its_one_case(selection, case):
    assert usual_case(fitting_cases(EVERY_CASE, selection)) == case


def test_a_selection_that_fits_no_case_says_what_there_is():
    with pytest.raises(
        InputError, match=r"no result for burst \(5 at once\); there are results for warm; cold"
    ):
        fitting_cases(EVERY_CASE, Selection(concurrency=5))


def test_cases_come_in_the_order_of_pages(db):
    cases = [
        Case("warm"),
        Case("burst", "warm", 2),
        Case("steady", rate=5),
        Case("steady", rate=20),
    ]
    assert cases_of(make_run(["a", "b"], cases[::-1], rounds=1).participants.all()) == cases


def test_a_metric_that_a_backend_lacks_has_its_reason(db):
    participant = make_run(["dsec-style"], ["state"], rounds=1).participants.get()
    series = series_of(participant, Case("state"))
    assert str(absence_of(participant, series, "fork")) == "not supported: it cannot fork"
    assert str(absence_of(participant, series, "pause")) == ""
    assert str(absence_of(participant, series_of(participant, Case("warm")))) == "not measured"


def test_backends_that_came_and_went_are_found_among_the_rest(db):
    assert newest_participant_ids() == {}
    runs = [make_run(names, []) for names in (["old", "kept"], ["kept"], ["kept", "new"])]
    old, _, _, kept, new = (each.pk for run in runs for each in run.participants.all())
    assert newest_participant_ids() == {"old": old, "kept": kept, "new": new}
