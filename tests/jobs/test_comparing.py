"""Two jobs are compared by the time of a step, and then by what changed it."""

from itertools import count
from pathlib import Path

import pytest

from dashboard.presentation.jobs.comparison import comparison_headline, comparison_remarks, comparison_table
from measurements.answers.job_comparison import JobComparison
from measurements.jobs.storing import audit_logs
from tests.support.logs import write_spans, write_trial
from tests.support.schedules import model_job
from tests.support.training.log import Log

FAILING = Path(__file__).with_name("failing")

pytestmark = pytest.mark.django_db


@pytest.fixture
def compared(tmp_path):
    numbers = count()

    def audit(model):
        return audit_logs([Log(train_rows=True).write(model.loop, tmp_path / f"{next(numbers)}.csv")]).job

    return lambda *models: JobComparison(*map(audit, models))


def of_logs(*paths):
    return JobComparison(*(audit_logs([path]).job for path in paths))


def test_fewer_slots_lower_the_tax_and_lengthen_the_steps(compared):
    before = model_job(groups=16, slots=32, starts=4, turns=2, model=30, hanging=0)
    after = before.changed(slots=8)
    comparison = compared(before, after)
    ratio = after.loop.seconds / before.loop.seconds
    assert comparison.after.tax.tax < comparison.before.tax.tax and ratio > 2
    assert comparison.pace[:2] == pytest.approx((before.loop.seconds, after.loop.seconds))
    assert 0 < comparison.pace.interval[0] < ratio - 1 < comparison.pace.interval[1]
    assert [each[:3] for each in comparison.causes] == [("slots", 32, 8)]
    headline = comparison_headline(comparison)
    assert headline.startswith(f"Steps took {ratio:.1f} times as long, ")
    assert headline.endswith(", because the slots went from 32 to 8.")
    assert next(comparison_remarks(comparison)).startswith("The 95% interval of the change is +")
    assert comparison_table(comparison).rows[0].name == "time of a step"


@pytest.mark.parametrize(
    ("both", "changed", "reason"),
    [
        ({}, {"starts": 1}, "starts"),
        ({"slots": 8}, {"slots": None}, "slots"),
        ({}, {"train": 120}, "training"),
        ({"slots": 8}, {"groups": 2}, "size"),
        ({}, {"verify": 80}, "verify"),
        ({}, {"model": 30}, "model"),
        ({"slots": 16, "train": 100}, {"kind": "asynchronous"}, "asynchronous"),
        ({"slots": 8, "kind": "evaluation"}, {"slots": 16}, "slots"),
    ],
)
def test_the_one_thing_that_changed_is_the_reason(compared, both, changed, reason):
    both = both | {"hanging": 0, "turns": 2}
    comparison = compared(model_job(0, **both), model_job(1, **both | changed))
    assert comparison.measure == ("rate" if both.get("kind") else "step")
    assert comparison.pace.interval and comparison.reasons[0].name == reason
    assert comparison_headline(comparison).count(" because ") == 1


def test_two_runs_of_one_set_up_did_not_change(compared):
    comparison = compared(model_job(0, slots=16, starts=2), model_job(1, slots=16, starts=2))
    assert (comparison.pace.has_changed, comparison.causes) == (False, [])
    assert comparison.times["model"].interval[0] < 0 < comparison.times["model"].interval[1]
    assert comparison_headline(comparison).startswith("The time of a step did not clearly change")


def test_a_phase_that_one_log_lacks_is_not_compared(tmp_path):
    before = write_spans(tmp_path / "before.csv", "a,startup,0,2", "a,model,2,8", "a,teardown,8,20")
    comparison = of_logs(before, write_spans(tmp_path / "after.csv", "a,startup,0,6", "a,model,6,12"))
    assert (list(comparison.times), comparison.unshared_phases) == (["startup", "model"], ["teardown"])
    assert comparison.pace == (180, 300, None)
    assert "may be due to chance" in next(comparison_remarks(comparison))


def test_any_two_kinds_of_log_can_be_set_side_by_side(tmp_path):
    write_trial(tmp_path / "no-totals", "a", finished_at=None)
    paths = (tmp_path / "no-totals", *FAILING.glob("verl/*"), *FAILING.glob("schedule/[ps]*"))
    jobs = [audit_logs([path]).job for path in paths]
    for before in jobs:
        for after in jobs:
            comparison = JobComparison(before, after)
            assert (comparison.pace is None) >= (jobs[0] in (before, after))
            assert before != after or not comparison.causes
            said = [comparison_headline(comparison), *comparison_remarks(comparison)]
            assert "None" not in str([said, comparison_table(comparison).rows]).replace("=None", "")
