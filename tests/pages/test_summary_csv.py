"""What the summary CSV says of backends that could not run."""

import pytest

from measurements.samples import Case
from tests.support.csv_files import exported, rows_of
from tests.support.factories import Fake, make_run, samples_of, store_series

pytestmark = pytest.mark.django_db

ABSENT = Fake(problem="no engine")
REASON = "could not run: no engine"


def rows(**filters):
    found = rows_of(exported(summary=True, metric="startup", **filters))
    return [(row["backend"], row["scenario"], row["not_supported"]) for row in found]


def test_such_a_backend_has_a_row_in_each_case_whatever_the_filter():
    make_run({"a": 1, "absent": ABSENT, "b": 2}, rounds=1)
    warm, cold = ("absent", "warm", REASON), ("absent", "cold", REASON)
    assert rows()[1:5] == [("a", "cold", ""), warm, cold, ("b", "warm", "")]
    assert rows(backend="absent") == [warm, cold]
    assert rows(backend="absent", cache="cold") == [cold]
    assert rows(backend="a", cache="cold") == [("a", "cold", "")]
    assert rows(scenario="burst") == []
    assert b"absent" not in exported()


def test_a_run_in_which_none_ran_is_there_in_its_place():
    make_run({"before": 1}, ["warm"], rounds=1)
    run = make_run({"absent": ABSENT}, status="failed")
    make_run({"after": 1}, ["warm"], rounds=1)
    assert rows() == [("before", "warm", ""), ("absent", "", REASON), ("after", "warm", "")]
    assert rows(run=run.short_id) == [("absent", "", REASON)]


def test_one_that_stopped_midway_keeps_what_it_measured():
    run = make_run({"a": 1, "absent": ABSENT}, rounds=1)
    store_series(run, "absent", Case("warm"), samples_of([1]))
    assert rows(backend="absent") == [("absent", "warm", ""), ("absent", "cold", REASON)]
