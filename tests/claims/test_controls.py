"""Every test has a control, and each kind of control can fail."""

import csv
import io
from dataclasses import replace

import pytest

from dashboard.gate.claims import check_claims
from measurements.claims.assessing import reassess_after
from measurements.samples import Case
from tests.support.claims import TWICE_AS_FAST, UNDER_50_MS, acme, acme_style, end_run, entry, make_claim
from tests.support.factories import Fake, make_run, samples_of, store_series

pytestmark = pytest.mark.django_db

UNDER_A_SECOND = UNDER_50_MS | {"measure": "startup", "value": 1000}
SMALL_SHARE = {"kind": "tax", "measure": "startup_share", "side": "below", "value": 0.01}
STEADY, STEPS_UP = [100, 104, 98, 101, 97, 103], [100, 104, 98, 150, 147, 155]


def measured(subject, ours, baseline=(), shaped=list):
    """A run with exactly these startup times, in the order of their rounds."""
    run = make_run({"a": subject, "other": Fake()}, [])
    for name, times in (("a", ours), ("other", baseline)):
        if times:
            store_series(run, name, Case("warm"), shaped(samples_of(times)))
    reassess_after([run])
    return run


def outcome():
    return entry().figures[0].control.result, entry().verdict


@pytest.mark.parametrize(
    ("subject", "verdict"), [(acme_style(1), "mechanism-reproduced"), (acme(1), "confirmed")]
)
@pytest.mark.parametrize(
    ("baseline", "result"),
    [
        (STEADY, "negative"),
        ([100, 150, 98, 147, 104, 155], "negative"),
        (STEPS_UP, "positive"),
        (STEPS_UP[::-1], "positive"),
        # The halves overlap, but they are long enough for the comparison to tell them apart.
        ([100] * 11 + [130, 100] + [130] * 11, "positive"),
    ],
)
def test_a_baseline_that_differs_from_itself_withholds_the_verdict(subject, verdict, baseline, result):
    make_claim(TWICE_AS_FAST)
    measured(subject, [10] * len(baseline), baseline)
    assert outcome() == (result, verdict if result == "negative" else "inconclusive")


@pytest.mark.parametrize(
    ("test", "times", "expected"),
    [
        (UNDER_A_SECOND, STEPS_UP, ("negative", "confirmed")),
        (UNDER_A_SECOND | {"value": 160}, STEADY, ("negative", "confirmed")),
        (UNDER_A_SECOND | {"value": 160}, STEPS_UP, ("positive", "inconclusive")),
        (UNDER_A_SECOND | {"statistic": "p95"}, [10, 900] * 40, ("negative", "confirmed")),
        (
            UNDER_A_SECOND | {"statistic": "p95"},
            [10] * 40 + [10, 10, 900, 900] * 10,
            ("positive", "inconclusive"),
        ),
    ],
)
def test_a_backend_must_be_nearer_to_itself_than_to_the_claimed_value(test, times, expected):
    make_claim(test)
    measured(acme(1), times)
    assert outcome() == expected


@pytest.mark.parametrize(
    ("baseline", "expected"),
    [(STEADY, ("negative", "mechanism-reproduced")), (STEPS_UP, ("positive", "inconclusive"))],
)
def test_a_share_is_controlled_on_the_time_behind_it(baseline, expected):
    make_claim(SMALL_SHARE | {"baseline": "other"})
    measured(acme_style(1), [10] * 6, baseline)
    assert outcome() == expected


@pytest.mark.parametrize(
    ("baseline", "expected"),
    [
        (STEADY, ("not run", "inconclusive")),
        (STEADY * 3, ("negative", "confirmed")),
        (STEADY * 2 + [200] * 6, ("positive", "inconclusive")),
    ],
)
def test_a_single_round_is_controlled_on_its_thirds_if_it_is_long_enough(baseline, expected):
    make_claim(TWICE_AS_FAST)
    measured(acme(1), [10] * 6, baseline, lambda samples: [replace(each, round=0) for each in samples])
    assert outcome() == expected


@pytest.mark.parametrize(
    ("parts", "result"), [([2, 3], "negative"), ([2, 3, 0], "positive"), ([5], "positive")]
)
def test_a_sum_must_need_every_part(parts, result):
    make_claim({"kind": "sum", "parts": parts, "value": 5})
    assert entry().tests[0].sum_control.result == result
    assert ("shows nothing" in entry().reason) == (result == "positive")


def test_a_claim_does_not_pass_over_a_failed_control_for_a_luckier_run():
    make_claim(TWICE_AS_FAST)
    end_run({"a": acme(8), "other": Fake(40)}, suite="quick")
    newer = measured(acme(1), [10] * 6, STEPS_UP)
    assert (entry().verdict, entry().figures[0].run) == ("inconclusive", newer.pk)


def test_a_failed_control_is_shown_and_is_no_fault_while_the_verdict_is_withheld(client):
    make_claim(TWICE_AS_FAST)
    measured(acme(1), [10] * 6, STEPS_UP)
    page = client.get("/claims/fast/").text
    assert "The test passed, but its control failed" in page
    assert "positive, so it failed" in page
    [row] = csv.DictReader(io.StringIO(client.get("/claims/ledger.csv").content.decode("utf-8-sig")))
    assert (row["control"], row["control_detail"]) == (
        "positive",
        "The median startup time of other was 100 ms in the first 3 trials and 150 ms in the last 3. "
        "These clearly differ.",
    )
    assert check_claims() == (1, [])
