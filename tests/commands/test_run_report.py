import pytest

from dashboard.presentation.timings.run_text import run_report
from measurements.image_report import image_report
from tests.support.factories import Fake, make_run

pytestmark = pytest.mark.django_db


def test_backends_with_one_reason_share_a_line():
    stateless = Fake(unsupported={"state": "it keeps none"})
    report = run_report(make_run({"a": stateless, "b": stateless}, ["state"], rounds=1))
    assert "a, b: not supported: it keeps none" in report


def test_only_a_backend_that_ran_unchecked_is_marked_unverified():
    run = make_run({"checked": 1, "unchecked": 1, "unable": Fake(problem="no FUSE")}, ["warm"], rounds=1)
    run.participants.filter(name="unchecked").update(teardown_verified=False)
    marked = [line.split()[0] for line in run_report(run).splitlines() if "teardown unverified" in line]
    assert marked == ["unchecked"]


def test_a_failed_run_says_so():
    run = make_run({}, status="failed", error="the disk is full")
    assert run_report(run).startswith(f"Run {run.pk} failed: the disk is full.")


def test_images_list_backends_in_their_own_order_whichever_was_measured_first():
    run = make_run({"a": 10, "b": 20}, ["warm"], rounds=2, images=["x", "y"])
    first, second = run.participants.all()
    stored_first = first.series.get()
    stored_first.delete()
    stored_first.save()
    assert stored_first.pk > second.series.get().pk
    assert [list(row.results) for row in image_report(run, stored_first.case)] == [["a", "b"]] * 2
