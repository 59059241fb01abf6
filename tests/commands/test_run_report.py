import pytest

from dashboard.presentation.reports.run import run_report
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
