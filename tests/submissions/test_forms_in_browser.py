"""The submitter's form and the staff's, as people read them."""

import re

import pytest
from playwright.sync_api import expect

from measurements.models import Backend, Submission
from tests.support.browser import assert_usable
from tests.support.staff import sign_in_browser, staff_with
from tests.support.submitting import decide, fill_in, form_data, submit

pytestmark = pytest.mark.django_db


def error_beside(page, name):
    return page.locator(".field", has=page.locator(f"[name={name}]")).locator(".errorlist")


def test_every_error_is_a_sentence_beside_its_field(live_server, page):
    Backend.objects.create(name="mine", driver="process")
    page.goto(f"{live_server.url}/submit/")
    fill_in(page, option_api_url="example.org", option_api_key="short", option_lifetime_seconds=5, cpus=0)
    page.get_by_role("button", name="Submit").click()
    for name, error in {
        "name": "The name 'mine' belongs to another backend, or to earlier results.",
        "option_api_url": "Must start with http:// or https://.",
        "option_api_key": "Must be 8 to 4096 ASCII characters, with no spaces.",
        "option_lifetime_seconds": "Must be at least 60.",
        "cpus": "Must be over 0.",
    }.items():
        expect(error_beside(page, name)).to_have_text(error)
    expect(page.locator("[name=name]")).to_be_focused()
    assert "_" not in page.locator("form").inner_text()
    assert_usable(page)

    fill_in(page, name="new", option_template="", option_lifetime_seconds=60)
    page.get_by_role("button", name="Submit").click()
    expect(error_beside(page, "option_template")).to_contain_text(
        "“Template”, or “Images” and/or “Cold start”"
    )
    expect(page.get_by_label("Template", exact=True)).to_be_focused()
    expect(page.get_by_label("API key")).to_have_accessible_description(re.compile("^Type it again"))


def test_a_request_for_the_key_is_beside_the_key(client):
    moved = form_data(option_api_url="http://127.0.0.1:10", option_api_key="")
    errors = client.post(f"{submit(client)}correct/", moved).context["form"].errors
    assert errors == {"option_api_key": ["The options changed, so enter the key again, or remove it."]}


def test_a_decline_does_not_start_from_the_approvals_note(live_server, page, client):
    link = submit(client)
    decide(reason="Welcome aboard")
    sign_in_browser(page, live_server, staff_with("add_backend"))
    page.goto(f"{live_server.url}/admin/measurements/submission/{Submission.objects.get().pk}/change/")
    assert page.get_by_label("Reason").input_value() == ""
    page.get_by_label("Decline").check()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Tell the submitter why.")).to_be_visible()
    expect(page.locator(".field-earlier_note")).to_contain_text("Welcome aboard")

    page.get_by_label("Reason").fill("The server is not yours")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".messagelist")).to_contain_text("successfully")
    page.goto(live_server.url + link)
    expect(page.locator("#state")).to_contain_text("Staff wrote: The server is not yours")
    expect(page.locator("#state")).not_to_contain_text("Welcome")
