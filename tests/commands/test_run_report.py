import pytest

from dashboard.presentation.marks import Mark, marks_of
from dashboard.presentation.timings.run_text import run_report
from measurements.selection.image_report import image_report
from tests.support.factories import Fake, make_run

pytestmark = pytest.mark.django_db


def test_the_whole_output():
    backends = {
        "docker": Fake(300, noise=0),
        "ours": Fake(10, noise=0, family="reference"),
        "flaky": Fake(1, noise=0, failure_rate=0.5),
        "other": Fake(unsupported={"warm": "it has no image"}),
        "unable": Fake(problem="no FUSE"),
    }
    run = make_run(backends, ["warm"], rounds=6)
    assert run_report(run).splitlines() == [
        f"Run {run.pk} is finished.",
        "unable cannot run: no FUSE.",
        "",
        "Median times under warm:",
        "backend  startup  exec      teardown  failed trials  marks",
        "docker   300 ms   30.0 ms   60.0 ms   0 of 6",
        "ours     10.0 ms  1.00 ms   2.00 ms   0 of 6         reference",
        "flaky    1.00 ms  0.100 ms  0.200 ms  3 of 6",
        "other    not supported: it has no image",
        "  reference: it is one of our own small reference backends, not a vendor’s system",
        "  Add --details to see every mark, with its cause.",
        "  flaky: startup failed: no answer within 30 s",
        "",
        "ours is one of our own small reference backends, not a vendor’s system.",
        "ours is fastest for warm startup: 10.0 ms.",
    ]


def test_only_a_backend_that_ran_unchecked_is_marked_unverified():
    run = make_run({"checked": 1, "unchecked": 1, "unable": Fake(problem="no FUSE")}, ["warm"], rounds=1)
    run.participants.filter(name="unchecked").update(teardown_verified=False)
    marked = [
        each.name
        for each in run.participants.all()
        if Mark.UNVERIFIED in {found.mark for found in marks_of(each)}
    ]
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
