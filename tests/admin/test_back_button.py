"""Going back to a form undoes nobody's change, and loses nothing that was typed."""

from datetime import UTC, datetime

import pytest
from django.contrib.auth.models import Group, User
from playwright.sync_api import expect

from measurements.claims.models import Claim
from measurements.models import Schedule
from tests.support.claims import UNDER_50_MS, make_claim
from tests.support.curating import address_of, curator_named, edit, sign_in
from workers.runs.backends import install_built_in_backends
from workers.runs.schedules import queue_due_runs

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def visit(page, live_server, admin_client):
    sign_in(page, live_server, admin_client)
    return lambda address: page.goto(live_server.url + address)


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def open_history(page):
    with page.expect_navigation():
        page.get_by_role("link", name="History").click()


def test_it_does_not_publish_a_claim_that_was_retracted_meanwhile(page, visit):
    claim = make_claim()
    visit(address_of(claim))
    open_history(page)
    edit(curator_named("other"), claim, {"status": "retracted", "retraction": "We misread it."})
    page.go_back()
    expect(page.get_by_role("button", name="Bring back my edits")).to_be_hidden()
    press(page, "Save")
    assert Claim.objects.get().status == "retracted"


def test_it_does_not_delete_the_test_that_took_a_deleted_ones_place(page, visit):
    claim = make_claim(UNDER_50_MS, UNDER_50_MS | {"value": 70})
    visit(address_of(claim))
    page.check("[name=tests-0-DELETE]")
    press(page, "Save")
    page.go_back()
    press(page, "Save")
    assert [test.value for test in claim.tests.all()] == [70]


def test_it_does_not_repeat_a_scheduled_run(page, visit):
    install_built_in_backends()
    request = {"backends": ["process"], "suite": "quick", "link": "unlimited"}
    schedule = Schedule.objects.create(
        name="hourly", request=request, next_at=datetime(2999, 1, 1, tzinfo=UTC)
    )
    visit(f"/admin/measurements/schedule/{schedule.pk}/change/")
    page.fill("[name=next_at_0]", "2020-01-01")
    press(page, "Save")
    assert len(queue_due_runs()) == 1
    next_at = Schedule.objects.get().next_at
    page.go_back()
    press(page, "Save")
    assert Schedule.objects.get().next_at == next_at


def test_what_was_typed_comes_back_combined_with_the_other_edit(page, visit):
    claim = make_claim()
    visit(address_of(claim))
    page.fill("[name=publisher]", "Acme Labs")
    page.get_by_text("Add another Source").click()
    page.fill("[name=sources-1-title]", "Their talk")
    page.fill("[name=sources-1-url]", "https://example.org/talk")
    page.select_option("[name=sources-1-read]", "primary")
    open_history(page)
    edit(curator_named("other"), claim, {"status": "retracted", "retraction": "We misread it."})
    page.go_back()
    press(page, "Bring back my edits")
    expect(page.locator(".changes")).to_contain_text("We misread it.")
    assert Claim.objects.get().publisher == ""
    press(page, "Save")
    claim.refresh_from_db()
    assert (claim.status, claim.publisher, claim.sources.last().title) == (
        "retracted",
        "Acme Labs",
        "Their talk",
    )


def test_what_was_typed_outlasts_a_refused_save(page, visit):
    visit(address_of(make_claim()))
    page.fill("[name=publisher]", "Acme Labs")
    page.check("[name=status][value=draft]")
    press(page, "Save")
    open_history(page)
    page.go_back()
    press(page, "Bring back my edits")
    assert page.input_value("[name=publisher]") == "Acme Labs"


def test_bringing_edits_back_saves_nothing_and_keeps_a_users_groups(page, visit):
    user = User.objects.create_user("reader")
    user.groups.add(Group.objects.create(name="readers"))
    visit(f"/admin/auth/user/{user.pk}/change/")
    page.fill("[name=first_name]", "Typed")
    page.reload()
    press(page, "Bring back my edits")
    expect(page.get_by_role("alert")).to_contain_text("Your edits are back")
    assert User.objects.get(pk=user.pk).first_name == ""
    press(page, "Save")
    assert (User.objects.get(pk=user.pk).first_name, user.groups.count()) == ("Typed", 1)
