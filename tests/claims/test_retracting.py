"""A retraction, and a changed slug, reach every place that shows or holds the claim."""

import json

import pytest
from django.db.models import ProtectedError
from django.utils import timezone
from playwright.sync_api import expect

from dashboard.gate import run_gate
from dashboard.site.publisher import publish
from measurements.claims.loading import install_claims
from measurements.claims.models import Claim
from measurements.models import Run
from measurements.storage.pruning import prune
from tests.support.claims import UNDER_50_MS, acme, end_run, entry, make_claim
from tests.support.curating import curator_named, edit, errors_of

pytestmark = pytest.mark.django_db

RETRACT = {"status": "retracted", "retraction": "We misread\nthe table."}
ADDRESSES = ("/claims/{}/", "/api/v1/claims/{}")


def change(claim, **fields):
    for name, value in fields.items():
        setattr(claim, name, value)
    claim.save()
    return claim


@pytest.fixture
def pinned(db):
    return make_claim(UNDER_50_MS, pins=[end_run({"a": acme(20)}, rounds=6)])


def test_the_api_and_the_ledger_give_the_reason(client):
    change(make_claim(), **RETRACT)
    response = client.get("/api/v1/claims/fast")
    assert response.status_code == 410
    assert response.json() == {"detail": "claim fast was retracted: We misread the table."}
    retraction = {"slug": "fast", "system": "Acme", "retraction": RETRACT["retraction"]}
    for url in ("/api/v1/claims", "/claims/ledger.json"):
        assert client.get(url).json() == {"claims": [], "retracted": [retraction]}


def test_the_tax_page_quotes_only_what_is_published_as_it_now_stands(client):
    def quoted():
        page = client.get("/tax/").text
        return [each for each in ("Published figures", "53.4%", "9.1%", "8.8%") if each in page]

    install_claims()
    end_run({"a": 20}, rounds=6)
    assert quoted() == ["Published figures", "53.4%", "9.1%"]
    change(Claim.objects.get(slug="weenv-initialisation-share"), **RETRACT)
    assert quoted() == ["Published figures", "9.1%"]
    other = Claim.objects.get(slug="weenv-reduced-share")
    change(other, statement="It is 8.8%.")
    change(other.tests.get(), value=0.088)
    assert quoted() == ["Published figures", "8.8%"]
    change(other, status="draft")
    assert quoted() == []


def test_staff_can_delete_a_run_that_only_a_retracted_claim_pins(pinned, admin_client):
    run = Run.objects.get()
    other = make_claim(slug="other", pins=[run], status="draft")
    change(pinned, **RETRACT)
    with pytest.raises(ProtectedError):
        run.delete()
    other.delete()
    admin_client.post(f"/admin/measurements/run/{run.pk}/delete/", {"post": "yes"})
    assert (Run.objects.count(), pinned.pins.count()) == (0, 0)


def test_a_claim_that_is_published_again_has_its_pin(pinned):
    change(pinned, **RETRACT)
    end_run({"a": acme(80)}, rounds=6)
    change(pinned, status="published")
    assert entry().verdict == "confirmed"


def test_a_pruned_pin_blocks_only_publishing_again(pinned):
    change(pinned, **RETRACT)
    assert prune(timezone.now()).runs == 1
    curator = curator_named("curator")
    assert errors_of(edit(curator, pinned, {"retraction": "It was a typo."})) == []
    assert "still has its samples" in errors_of(edit(curator, pinned, {"status": "published"}))[0]


@pytest.mark.parametrize("address", ADDRESSES)
def test_every_slug_that_was_public_leads_to_the_present_one(client, address):
    def answers(*slugs):
        responses = [client.get(address.format(slug)) for slug in slugs]
        return [each["Location"] if each.status_code == 301 else each.status_code for each in responses]

    claim = make_claim(slug="unseen", status="draft")
    for slug in ("one", "two", "three"):
        change(claim, slug=slug, status="published")
    assert answers("unseen", "one", "two", "three") == [404, *[address.format("three")] * 2, 200]
    change(claim, slug="one", **RETRACT)
    assert answers("one", "three") == [410, address.format("one")]
    change(claim, slug="secret", status="draft")
    assert answers("one", "three") == [404, 404]


def test_only_its_own_claim_can_take_a_former_slug():
    claim, curator = change(make_claim(), slug="quick"), curator_named("curator")
    [error] = errors_of(edit(curator, make_claim(slug="other"), {"slug": "fast"}))
    assert "redirects to the claim quick" in error
    assert errors_of(edit(curator, claim, {"slug": "fast"})) == []


@pytest.mark.django_db(transaction=True)
def test_an_old_link_into_the_static_site_gives_the_reason(tmp_path, page):
    claim = make_claim()
    publish(tmp_path, per_kind=0)
    change(claim, slug="quick", **RETRACT)
    assert publish(tmp_path, per_kind=0).left_out == []
    page.goto((tmp_path / "claims/fast/index.html").as_uri(), wait_until="commit")
    page.wait_for_url("**/claims/quick/index.html")
    expect(page.locator(".notice")).to_contain_text("We misread")
    page.get_by_text("All published claims").click()
    expect(page.locator("h1")).to_have_text("No claim is published yet.")
    assert json.loads((tmp_path / "claims/ledger.json").read_text())["retracted"][0]["slug"] == "quick"
    assert run_gate(per_kind=1).faults == []
