from datetime import timedelta

import pytest
from django.utils import timezone

from measurements.claims import evidence
from measurements.claims.assessing import reassess_after
from measurements.claims.citations import cited_runs
from measurements.samples import Case
from tests.support.claims import TWICE_AS_FAST, UNDER_50_MS, acme, acme_style, end_run, entry, make_claim
from tests.support.factories import Fake

pytestmark = pytest.mark.django_db

PAIR = {"a": acme_style(10), "other": Fake(40)}


def runs_cited():
    return {each.run for each in entry().evidence}


def test_a_newer_run_takes_over_whichever_way_it_falls():
    make_claim(UNDER_50_MS)
    old = end_run({"a": acme(20)})
    new = end_run({"a": acme(50, noise=0.3)})
    assert (entry().verdict, runs_cited()) == ("inconclusive", {new.pk})
    assert list(cited_runs()) == [new]
    old.delete()


def test_the_newest_run_is_the_last_measured_and_not_the_last_queued():
    make_claim(UNDER_50_MS)
    now = timezone.now()
    waited = end_run({"a": acme(20)}, created_at=now - timedelta(hours=2), started_at=now)
    end_run({"a": acme(80)}, created_at=now - timedelta(hours=1))
    assert runs_cited() == {waited.pk}


@pytest.mark.parametrize(
    "weaker",
    [
        {"suite": "quick"},
        {"origin": "imported"},
        {"origin": "uploaded"},
        {"rounds": 5},
        {"status": "cancelled"},
        {"pruned_at": timezone.now()},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_a_weaker_run_does_not_displace_one_that_decides(weaker):
    make_claim(TWICE_AS_FAST)
    standard = end_run(PAIR)
    end_run(PAIR, **weaker)
    assert (entry().verdict, runs_cited()) == ("mechanism-reproduced", {standard.pk})


def test_a_first_quick_run_is_evidence():
    make_claim(TWICE_AS_FAST)
    end_run(PAIR, suite="quick")
    assert entry().verdict == "mechanism-reproduced"


def test_the_system_itself_outranks_newer_reference_runs(monkeypatch):
    monkeypatch.setattr(evidence, "MOST_RUNS_WEIGHED", 1)
    real = end_run({"a": acme(8), "other": Fake(40)})
    end_run(PAIR)
    end_run(PAIR)
    make_claim(TWICE_AS_FAST)
    assert (entry().verdict, runs_cited()) == ("confirmed", {real.pk})


def test_it_takes_the_highest_rung_that_was_measured():
    make_claim(TWICE_AS_FAST | {"scenario": "burst"})
    end_run(PAIR, [Case("burst", "warm", 2), Case("burst", "warm", 8), Case("burst", "cold", 9)])
    assert {each.case for each in entry().evidence} == {"burst (8 at once)"}


def test_a_pinned_claim_stays_until_the_pin_goes():
    pinned = end_run({"a": acme(20)})
    claim = make_claim(UNDER_50_MS, pins=[pinned])
    newer = end_run({"a": acme(80)})
    assert (entry().verdict, runs_cited()) == ("confirmed", {pinned.pk})
    claim.pins.all().delete()
    assert (entry().verdict, runs_cited()) == ("contradicted", {newer.pk})


def test_a_pinned_run_without_a_test_is_cited_whole():
    make_claim(pins=[end_run(PAIR, ["warm", "cold"])])
    assert (entry().verdict, len(entry().evidence)) == ("inconclusive", 4)


@pytest.mark.parametrize(("days", "stale"), [(89, False), (91, True)])
def test_old_evidence_is_stale_but_keeps_its_verdict(days, stale):
    make_claim(UNDER_50_MS)
    end_run({"a": acme(20)}, created_at=timezone.now() - timedelta(days=days))
    assert (entry().verdict, entry().stale) == ("confirmed", stale)


def test_a_run_that_bears_on_nothing_costs_two_queries(django_assert_num_queries):
    make_claim(TWICE_AS_FAST | {"backend": "a"})
    run = end_run({"b": acme_style(10), "other": Fake(40)})
    with django_assert_num_queries(2):
        reassess_after([run])
