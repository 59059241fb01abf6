from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.django import TestCase

from measurements.models import Backend
from measurements.recorded.conditions import BackendFacts
from measurements.samples import Case
from tests.support.claims import TWICE_AS_FAST, UNDER_50_MS, acme, acme_style, end_run, entry, make_claim
from tests.support.factories import Fake, make_run, samples_of, store_series

pytestmark = pytest.mark.django_db

INSIDE = UNDER_50_MS | {"inside_server": True}
SMALL_TAX = {"kind": "tax", "measure": "tax", "side": "below", "value": 0.05}
EMULATED = BackendFacts(emulated_cpu=True)


@pytest.mark.parametrize(
    ("test", "backends", "verdict", "reason"),
    [
        (UNDER_50_MS, {"a": acme(20)}, "confirmed", "below the claimed 50 ms"),
        (UNDER_50_MS, {"a": acme(80)}, "contradicted", "above the claimed 50 ms"),
        (UNDER_50_MS, {"a": acme(50, noise=0.3)}, "inconclusive", "interval includes"),
        (UNDER_50_MS | {"side": "above"}, {"a": acme(80)}, "confirmed", "above"),
        (UNDER_50_MS, {"a": acme(20, system="ACME")}, "confirmed", "below"),
        (UNDER_50_MS, {"a": acme(20, attested=False)}, "inconclusive", "not attested"),
        (UNDER_50_MS | {"backend": "a"}, {"a": acme(20, system="Other")}, "inconclusive", "not attested"),
        (UNDER_50_MS, {"a": acme(80, emulated_cpu=True)}, "inconclusive", "emulated CPU"),
        (UNDER_50_MS, {"a": acme(20, failure_rate=0.125)}, "inconclusive", "12.5% of the trials"),
        (UNDER_50_MS, {"a": acme(20, failure_rate=1)}, "inconclusive", "100% of the trials"),
        (UNDER_50_MS, {"a": acme(20), "b": acme(80)}, "inconclusive", "disagrees"),
        (UNDER_50_MS, {"a": acme_style(20)}, "cited", "No run fits"),
        (UNDER_50_MS | {"backend": "a"}, {"a": acme_style(20)}, "inconclusive", "absolute time"),
        (
            UNDER_50_MS | {"statistic": "p95"},
            {"a": acme(20)},
            "inconclusive",
            "at least 72 successful trials",
        ),
        (INSIDE, {"a": acme(20)}, "confirmed", "below"),
        (INSIDE, {"a": acme(80, round_trip_ms=5)}, "contradicted", "round trip subtracted"),
        (INSIDE, {"a": acme(80, round_trip_ms=40)}, "inconclusive", "could explain"),
        (INSIDE, {"a": acme(80, round_trip_ms=200)}, "inconclusive", "could explain"),
        (INSIDE, {"a": acme(80)}, "inconclusive", "not known"),
        (TWICE_AS_FAST, {"a": acme(8), "other": Fake(40)}, "confirmed", "above the claimed 2×"),
        (TWICE_AS_FAST, {"a": acme(8), "other": Fake(14)}, "contradicted", "below the claimed 2×"),
        (TWICE_AS_FAST, {"a": acme(8), "other": Fake(40, family="reference")}, "inconclusive", "not a real"),
        (
            TWICE_AS_FAST,
            {"a": acme(8), "other": Fake(40, failure_rate=0.25)},
            "inconclusive",
            "of other failed",
        ),
        (TWICE_AS_FAST, {"a": acme(8)}, "cited", "No run fits"),
        (
            TWICE_AS_FAST,
            {"a": acme_style(10), "other": Fake(14)},
            "mechanism-reproduced",
            "startup time is lower for a (",
        ),
        (
            TWICE_AS_FAST,
            {"a": acme_style(20), "other": Fake(14)},
            "mechanism-not-reproduced",
            "is higher for a (",
        ),
        (
            TWICE_AS_FAST,
            {"a": acme_style(9, noise=0), "other": Fake(9, noise=0)},
            "mechanism-not-reproduced",
            "about the same",
        ),
        (
            TWICE_AS_FAST,
            {"a": acme_style(9, noise=1), "other": Fake(9, noise=1)},
            "inconclusive",
            "This run cannot tell whether",
        ),
        (TWICE_AS_FAST, {"a": acme_style(10), "other": Fake(90, facts=EMULATED)}, "inconclusive", "emulated"),
        (SMALL_TAX, {"a": acme(20)}, "confirmed", "below the claimed 5%"),
        (SMALL_TAX, {"a": acme(8000)}, "contradicted", "above the claimed 5%"),
        (SMALL_TAX | {"profile": {"rollouts": 64}}, {"a": acme(20)}, "inconclusive", "lower bound"),
    ],
)
def test_the_verdict_follows_the_method(test, backends, verdict, reason):
    make_claim(test)
    end_run(backends)
    assert (entry().verdict, reason in entry().reason) == (verdict, True), entry().reason


def test_five_trials_decide_nothing():
    make_claim(UNDER_50_MS)
    end_run({"a": acme(1)}, rounds=5)
    assert entry().verdict == "inconclusive"
    assert "at least 6" in entry().reason


def test_drift_and_a_busy_host_are_caveats():
    run = make_run({"a": acme(1)}, [])
    growing = [replace(each, host_busy=0.5) for each in samples_of(range(10, 40), "create")]
    store_series(run, "a", Case("warm"), growing)
    make_claim(UNDER_50_MS)
    assert entry().figures[0].caveats == ("the host was busy", "the times of a drifted during the run")


def test_a_percentile_is_judged_on_its_own_interval():
    run = make_run({"a": acme(1)}, [])
    store_series(run, "a", Case("warm"), samples_of([10] * 160 + [90] * 40, "create"))
    make_claim(UNDER_50_MS, slug="median")
    make_claim(UNDER_50_MS | {"statistic": "p95"}, slug="tail")
    assert (entry("median").verdict, entry("tail").verdict) == ("confirmed", "contradicted")


@pytest.mark.parametrize(
    ("fast", "slow", "failed", "verdict", "reason"),
    [
        (367, 0, 0, "inconclusive", "at least 368 successful trials, and it has 367"),
        (368, 0, 0, "confirmed", "below"),
        (399, 1, 0, "inconclusive", "interval includes"),
        (399, 0, 1, "inconclusive", "a failure counts as too slow"),
        (999, 0, 1, "confirmed", "below"),
        (996, 2, 2, "inconclusive", "interval includes"),
        (380, 20, 0, "contradicted", "above"),
    ],
)
def test_a_p99_needs_368_trials_and_counts_a_failure_as_too_slow(fast, slow, failed, verdict, reason):
    times = [90] * slow + [None] * failed + [10] * fast
    store_series(make_run({"a": acme(1)}, []), "a", Case("warm"), samples_of(times, "create"))
    make_claim(UNDER_50_MS | {"statistic": "p99"})
    assert (entry().verdict, reason in entry().reason) == (verdict, True), entry().reason


def test_our_figure_is_the_baseline_over_the_backend():
    make_claim(TWICE_AS_FAST)
    end_run({"a": acme_style(10, noise=0), "other": Fake(35, noise=0)})
    [figure] = entry().figures
    assert (figure.ours.value, figure.claimed.wording, figure.subject.amount.value) == (3.5, "2×", 10)


def test_every_test_of_a_claim_must_hold():
    make_claim(UNDER_50_MS, UNDER_50_MS | {"measure": "snapshot", "scenario": "state"})
    end_run({"a": acme(30)}, ["warm"])
    assert (entry().verdict, "not measured" in entry().reason) == ("inconclusive", True)
    end_run({"a": acme(30)}, ["warm", "state"])
    assert [figure.verdict for figure in entry().figures] == ["confirmed", "contradicted"]
    assert entry().verdict == "contradicted"


def test_attesting_a_backend_later_does_not_reach_back():
    backend = Backend.objects.create(name="a", driver="command", system="Acme")
    end_run({"a": acme(20, attested=False)})
    backend.attested = True
    backend.save()
    make_claim(UNDER_50_MS)
    assert entry().verdict == "inconclusive"


@pytest.mark.parametrize(
    ("total", "verdict", "reason"), [(5, "cited", "not the system"), (6, "inconclusive", "= 5, not 6")]
)
def test_a_sum_says_nothing_of_the_system(total, verdict, reason):
    make_claim({"kind": "sum", "parts": [2, 3], "value": total})
    assert (entry().verdict, reason in entry().reason) == (verdict, True)


fakes = st.builds(
    Fake,
    startup_ms=st.sampled_from([1, 30, 9000]),
    family=st.sampled_from(["reference", "real", ""]),
    attested=st.sampled_from([True, True, False]),
    system=st.just("Acme"),
)
runs = st.tuples(st.sampled_from(["measured", "uploaded", "imported"]), fakes, fakes)
claim_tests = st.builds(
    lambda test, side, backend: test | {"side": side, "backend": backend},
    st.sampled_from([UNDER_50_MS, INSIDE, TWICE_AS_FAST, SMALL_TAX, SMALL_TAX | {"baseline": "other"}]),
    st.sampled_from(["below", "above"]),
    st.sampled_from(["", "a"]),
)


class TestOnlyTheSystemItselfDecides(TestCase):
    @settings(max_examples=40, derandomize=True, deadline=None, database=None)
    @given(
        st.lists(runs, min_size=1, max_size=3), st.lists(claim_tests, min_size=1, max_size=2), st.booleans()
    )
    def test_no_reference_uploaded_or_imported_evidence_confirms_or_contradicts(self, runs, tests, pinned):
        made = []
        for origin, a, other in runs:
            if origin == "measured":  # then only the family keeps it from deciding, attested or not
                a, other = (acme_style(each.startup_ms, attested=each.attested) for each in (a, other))
            made.append(make_run({"a": a, "other": other}, ["warm"], rounds=6, origin=origin))
        make_claim(*tests, pins=made if pinned else ())
        verdicts = {entry().verdict, *(figure.verdict for figure in entry().figures)}
        assert not verdicts & {"confirmed", "contradicted"}
        if all(origin != "measured" for origin, *_ in runs):
            assert verdicts <= {"inconclusive", "cited"}
