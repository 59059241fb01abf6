"""A page that was opened before a claim changed undoes nothing, and loses nothing that was typed."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connections
from playwright.sync_api import expect

from measurements.claims.models import Claim
from tests.support.claims import SOURCE, UNDER_50_MS, acme, end_run, make_claim
from tests.support.curating import CLAIMS, address_of, curator_named, edit, errors_of, inputs_of, sign_in

pytestmark = [pytest.mark.django_db, pytest.mark.slow]

RETRACT = {"status": "retracted", "retraction": "We misread it."}
NEW_SOURCE = {f"sources-2-{name}": value for name, value in SOURCE.items()} | {
    "sources-TOTAL_FORMS": 3,
    "sources-2-title": "A third post",
    "sources-2-role": "claim",
    "sources-2-kind": "document",
}


@pytest.fixture
def claim(db):
    claim = make_claim(UNDER_50_MS, pins=[end_run({"a": acme(20)}, rounds=1)], conditions="Two\nlines.")
    claim.sources.create(**SOURCE | {"title": "Their talk"})
    return claim


@pytest.fixture
def first(db):
    return curator_named("first")


@pytest.fixture
def second(db):
    return curator_named("second")


def stored():
    claim = Claim.objects.get()
    rows = [claim, *claim.sources.all(), *claim.tests.all(), *claim.pins.all()]
    return [
        {field.name: str(field.value_from_object(row)).split() for field in row._meta.fields} for row in rows
    ]


def refused(claim, first, second, theirs, ours):
    """The first curator saves `theirs` while the second has the form open."""
    opened = inputs_of(second.get(address_of(claim)))
    assert edit(first, claim, theirs).status_code == 302
    before = stored()
    response = second.post(address_of(claim), opened | ours)
    assert "Nothing was saved, because this claim changed" in response.text
    assert stored() == before
    return response


def save_again(client, claim, response):
    response = client.post(address_of(claim), inputs_of(response))
    assert response.status_code == 302, errors_of(response)
    claim.refresh_from_db()


@pytest.mark.parametrize(
    ("theirs", "said"),
    [
        (RETRACT, "<del>published</del> <ins>retracted</ins>"),
        ({"conditions": "On a laptop."}, "<ins>On a laptop.</ins>"),
        ({"sources-1-section": "4.2"}, "Their talk, section 4.2"),
        ({"sources-0-DELETE": "on"}, "Source removed"),
        (NEW_SOURCE, "A third post"),
        ({"tests-0-value": "5"}, "<del>50.0</del> <ins>5.0</ins>"),
        ({"tests-0-inside_server": "on", "tests-0-profile": '{"turns": 3}'}, "timed inside the server"),
        ({"tests-0-DELETE": "on"}, "Test removed"),
        ({"pins-0-DELETE": "on"}, "Pinned run removed"),
    ],
)
def test_an_earlier_form_is_refused_and_saving_it_again_keeps_both_edits(claim, first, second, theirs, said):
    response = refused(claim, first, second, theirs, {"publisher": "Acme Labs"})
    assert said in response.text
    assert {change.author for change in response.context["changes"]} == {"first"}
    assert (errors_of(response), "correct the error" in response.text) == ([], False)
    expected = stored()
    expected[0]["publisher"] = ["Acme", "Labs"]
    save_again(second, claim, response)
    assert stored() == expected


def test_a_field_that_both_changed_is_marked_and_holds_what_was_typed(claim, first, second):
    theirs, ours = ({"statement": text, "tests-0-value": value} for text, value in (("A.", 5), ("B.", 7)))
    response = refused(claim, first, second, theirs, ours)
    assert errors_of(response).count("Another edit changed this too. Saving again keeps your value.") == 2
    save_again(second, claim, response)
    assert (claim.statement, claim.tests.get().value) == ("B.", 7)


def test_typed_rows_survive_when_the_other_edit_removed_and_added_rows(claim, first, second):
    ours = NEW_SOURCE | {"sources-2-title": "Ours", "sources-0-section": "1", "sources-1-section": "2"}
    response = refused(claim, first, second, NEW_SOURCE | {"sources-0-DELETE": "on"}, ours)
    save_again(second, claim, response)
    assert list(claim.sources.values_list("title", "section")) == [
        ("Their talk", "2"),
        ("A third post", ""),
        ("Their post", "1"),
        ("Ours", ""),
    ]


def test_a_row_that_both_added_is_added_once(claim, first, second):
    save_again(second, claim, refused(claim, first, second, NEW_SOURCE, NEW_SOURCE))
    assert claim.sources.count() == 3


def test_a_run_that_ends_and_a_save_that_changes_nothing_refuse_no_form(claim, first, second):
    claim.pins.all().delete()
    opened = inputs_of(second.get(address_of(claim)))
    end_run({"a": acme(80)})
    claim.save()
    assert second.post(address_of(claim), opened | {"publisher": "Acme Labs"}).status_code == 302


def test_saving_untouched_lines_is_no_change(claim, first, second):
    opened = inputs_of(second.get(address_of(claim)))
    assert edit(first, claim, {}).status_code == 302
    assert second.post(address_of(claim), opened).status_code == 302


def test_a_form_from_before_an_upgrade_is_refused_once(claim, first):
    data = inputs_of(first.get(address_of(claim))) | {"statement": "Typed."}
    del data["opened"]
    response = first.post(address_of(claim), data)
    assert ("too old to tell" in response.text, Claim.objects.get().statement) == (True, "It is fast.")
    save_again(first, claim, response)
    assert claim.statement == "Typed."


def test_the_form_of_a_deleted_claim_can_be_saved_as_a_new_one(claim, first):
    address = address_of(claim)
    opened = inputs_of(first.get(address))
    claim.delete()
    response = first.post(address, opened | {"statement": "Typed."})
    assert ("was deleted after you opened it" in response.text, Claim.objects.count()) == (True, 0)
    assert f'action="{CLAIMS}add/"' in response.text
    assert errors_of(first.post(f"{CLAIMS}add/", inputs_of(response))) == []
    new = Claim.objects.get()
    assert (new.statement, new.sources.count(), new.tests.count(), new.pins.count()) == ("Typed.", 2, 1, 1)


def test_a_deletion_is_asked_again_if_the_claim_changed(claim, first, second):
    second.post(CLAIMS, {"action": "delete_selected", "_selected_action": claim.pk, "post": "yes"})
    address = address_of(claim, "delete")
    asked = second.get(address)
    edit(first, claim, RETRACT)
    asked_again = second.post(address, inputs_of(asked))
    assert "Nothing was deleted" in asked_again.text and "<ins>We misread it.</ins>" in asked_again.text
    assert ("Source added" in asked_again.text, Claim.objects.count()) == (False, 1)
    second.post(address, inputs_of(asked_again))
    assert not Claim.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_of_two_saves_at_once_one_is_refused(claim, first, second):
    together = Barrier(2)

    def save(client, changes):
        try:
            data = inputs_of(client.get(address_of(claim))) | changes
            together.wait(60)
            return client.post(address_of(claim), data).status_code
        finally:
            connections.close_all()

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(save, (first, second), (RETRACT, {"publisher": "Acme Labs"}))) == [200, 302]


@pytest.mark.django_db(transaction=True)
def test_an_open_tab_does_not_republish_a_retracted_claim(claim, first, second, live_server, page):
    sign_in(page, live_server, second)
    page.goto(live_server.url + address_of(claim))
    page.fill("[name=publisher]", "Acme Labs")
    page.fill("[name=sources-1-section]", "4.2")
    edit(first, claim, RETRACT | {"sources-0-DELETE": "on"})
    page.click("[name=_save]")
    expect(page.get_by_role("alert")).to_contain_text("this claim changed after you opened it")
    expect(page.locator(".changes")).to_contain_text("We misread it.")
    expect(page.get_by_label("Retracted", exact=True)).to_be_checked()
    page.click("[name=_save]")
    expect(page.locator("#result_list .field-status")).to_have_text("Retracted")
    assert (Claim.objects.get().publisher, claim.sources.get().section) == ("Acme Labs", "4.2")
