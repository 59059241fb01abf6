import re
import shlex

import pytest
from django.contrib.auth.models import Group

from measurements.claims.ledger import ledger
from measurements.claims.loading import CURATORS, install_claims
from measurements.claims.models import Claim, Installed
from measurements.claims.recipe import PLACEHOLDER, measure_command
from tests.support.claims import acme, end_run, end_standard_run, entry
from workers.drivers.registry import BUILT_IN_BACKENDS

pytestmark = pytest.mark.django_db

ON_THE_SYSTEM = {"agentenv-boot-or-resume", "agentenv-pause", "agentenv-snapshot"}


@pytest.fixture(autouse=True)
def installed(db):
    install_claims()


def test_every_claim_ships_with_sources_and_no_verdict_of_its_own():
    claims = ledger().claims
    systems = [claim.system for claim in claims]
    assert {each: systems.count(each) for each in systems} == {
        "AgentENV": 7,
        "DSec": 8,
        "MiMo-V2.6": 1,
        "WeEnv": 7,
    }
    assert {claim.verdict for claim in claims} == {"cited"}
    assert all(claim.reads and claim.conditions for claim in claims)


def test_a_standard_run_sets_our_figure_beside_theirs():
    end_standard_run()
    tested = set(Claim.objects.exclude(tests=None).exclude(tests__kind="sum").values_list("slug", flat=True))
    judged = {claim.slug: claim for claim in ledger().claims if claim.figures}
    assert set(judged) == tested - ON_THE_SYSTEM
    assert len(judged) == 11
    for claim in judged.values():
        assert (claim.verdict, bool(claim.difference)) == ("mechanism-reproduced", True), claim.reason
    assert judged["dsec-image-share"].figures[0].ours.value == pytest.approx(5 / 300)
    assert judged["weenv-layer-groups"].figures[0].ours.value == pytest.approx(22)


def test_a_reason_says_what_differs(client):
    end_standard_run()
    reasons = {claim.slug: re.sub(r" \(.*?\)", "", claim.reason) for claim in ledger().claims}
    assert reasons["weenv-initialisation-share"] == (
        "With eager, startup's share of an iteration is higher for a cold image than for a warm image."
    )
    assert reasons["weenv-elastic-quota"] == (
        "With weenv-style, the median exec time is lower for the elastic quota than for the fixed quota."
    )
    assert (
        reasons["weenv-layer-groups"]
        == "The number of bytes published is lower for weenv-style than for eager."
    )
    assert "a cold image against a warm image" in client.get("/claims/").text


def test_the_list_marks_the_one_figure_from_an_emulated_cpu(client):
    end_standard_run()
    assert client.get("/claims/").text.count(">emulated CPU<") == 1


def test_a_real_agentenv_decides_its_times():
    end_run({"ours": acme(44, round_trip_ms=1, system="AgentENV", noise=0.01)}, ["warm", "state"])
    verdicts = {slug: entry(slug).verdict for slug in ON_THE_SYSTEM}
    assert verdicts == dict.fromkeys(ON_THE_SYSTEM, "confirmed") | {"agentenv-snapshot": "contradicted"}


def test_commands_name_backends_that_exist():
    commands = {claim.slug: measure_command(list(claim.tests.all())) for claim in Claim.objects.all()}
    assert (
        commands["dsec-on-demand-burst"]
        == "envtax measure dsec-style eager --suite standard --scenario burst"
    )
    for command in commands.values():
        assert set(shlex.split(command.partition("--")[0])[2:]) <= {*BUILT_IN_BACKENDS, PLACEHOLDER}


def test_loading_again_undoes_nothing_that_a_curator_did():
    Claim.objects.filter(slug="dsec-disk-writes").update(statement="Edited.")
    Claim.objects.filter(slug="dsec-cpu-classes").update(status="retracted")
    Claim.objects.filter(slug="dsec-node-density").update(slug="renamed")
    Claim.objects.filter(slug="agentenv-pause").delete()
    Claim.objects.get(slug="dsec-erofs-layers").tests.all().delete()
    Group.objects.get(name=CURATORS).delete()
    before = list(Claim.objects.values("slug", "statement", "status", "tests"))
    install_claims()
    assert list(Claim.objects.values("slug", "statement", "status", "tests")) == before
    assert not Group.objects.exists()


def test_an_upgrade_adds_only_what_is_new():
    Claim.objects.filter(slug="agentenv-pause").delete()
    Installed.objects.filter(name__in=["claim agentenv-pause", "claim dsec-disk-writes"]).delete()
    Claim.objects.filter(slug="dsec-disk-writes").update(statement="A curator took this slug first.")
    install_claims()
    assert entry("agentenv-pause").statement == "A sandbox pauses in under 100 ms."
    assert entry("dsec-disk-writes").statement == "A curator took this slug first."


def test_loading_again_costs_one_query(django_assert_num_queries):
    with django_assert_num_queries(1):
        install_claims()
