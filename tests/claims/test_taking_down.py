"""A claim that was public leaves by a retraction, which shows only what readers could have seen."""

import pytest
from playwright.sync_api import expect

from dashboard.site.publisher import publish
from measurements.claims.models import Claim
from tests.support.claims import make_claim
from tests.support.curating import address_of, curator_named, edit, errors_of, sign_in

pytestmark = pytest.mark.django_db

RETRACT = {"status": "retracted", "retraction": "We misread it."}
UNSEEN = {"system": "Unseen system", "statement": "Unseen words."}


@pytest.mark.django_db(transaction=True)
def test_draft_leads_to_a_retraction_whose_preview_says_what_it_is(page, live_server):
    claim = make_claim()
    sign_in(page, live_server, curator_named("curator"))
    page.goto(live_server.url + address_of(claim))
    page.get_by_label("Draft", exact=True).check()
    page.click("[name=_save]")
    expect(page.locator(".errorlist")).to_contain_text("Retract it instead")
    page.get_by_label("Retracted", exact=True).check()
    page.fill("[name=retraction]", "We are revising it.")
    page.fill("[name=statement]", "Unseen words.")
    with page.expect_popup() as preview:
        page.click("[name=_preview]")
    expect(preview.value.get_by_role("status")).to_have_text("This is a preview. Nothing was saved.")
    expect(preview.value.locator("del")).to_have_text("It is fast.")
    assert Claim.objects.get().status == "published"


@pytest.mark.django_db(transaction=True)
def test_wording_that_was_never_published_is_nowhere_until_it_is(client, tmp_path):
    claim, curator = make_claim(statement="First words."), curator_named("curator")
    edit(curator, claim, {"statement": "Last words."})
    assert edit(curator, claim, RETRACT | UNSEEN).status_code == 302
    publish(tmp_path, per_kind=0)
    pages = ("/claims/", "/claims/fast/", "/claims/ledger.json", "/claims/ledger.csv")
    for address in (*pages, "/api/v1/claims", "/api/v1/claims/fast"):
        assert "Unseen" not in client.get(address).text
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"Unseen" in file.read_bytes()]
    assert "<del>Last words.</del>" in client.get("/claims/fast/").text
    assert "This is a preview" not in client.get("/claims/fast/").text
    edit(curator, claim, {"status": "published"})
    assert "Unseen words." in client.get("/claims/fast/").text


def test_a_draft_that_was_once_published_can_be_edited_and_retracted_at_its_public_address(client):
    claim, curator = make_claim(), curator_named("curator")
    claim.status = "draft"  # as the form of 0.2.0 allowed
    claim.save()
    assert edit(curator, claim, UNSEEN | {"slug": "unseen"}).status_code == 302
    assert "published as fast" in errors_of(edit(curator, claim, RETRACT))[0]
    assert edit(curator, claim, RETRACT | {"slug": "fast"}).status_code == 302
    page = client.get("/claims/fast/")
    assert (page.status_code, "We misread it." in page.text, "Unseen" in page.text) == (410, True, False)
