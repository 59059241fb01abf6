"""Watching and cancelling a run, and signing in after a form was refused."""

import pytest
from playwright.sync_api import expect

from dashboard.pages.sign_in import sign_in_path
from measurements.models import Run
from tests.support.staff import sign_in_browser
from workers.runs.backends import install_built_in_backends


def sign_in_by_password(page):
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill("password")
    with page.expect_navigation() as arrival:
        page.get_by_role("button", name="Log in").click()
    assert arrival.value.status == 200


def test_the_heading_follows_the_run_and_a_cancelled_run_says_what_it_waits_for(
    live_server, page, admin_user
):
    run = Run.objects.create()
    sign_in_browser(page, live_server, admin_user)
    page.goto(f"{live_server.url}/runs/{run.pk}/")
    expect(page.locator("h1")).to_contain_text("queued")
    Run.objects.update(status="running", activity="warm: round 1 of 6")
    expect(page.get_by_text("warm: round 1 of 6")).to_be_visible()
    assert "running" in page.locator("h1").inner_text()

    page.get_by_role("button", name="Cancel this run").click()
    expect(page.get_by_text("Cancelling.")).to_be_visible()
    Run.objects.update(activity="waiting for 3 sandboxes to stop")
    expect(page.get_by_text("waiting for 3 sandboxes to stop")).to_be_visible()


@pytest.mark.parametrize("lost", [{"name": "sessionid"}, {}], ids=["the session", "every cookie"])
@pytest.mark.parametrize(
    ("address", "button"),
    [
        ("/runs/{run}/", "Cancel this run"),
        ("/runs/new/", "Queue the run"),
        ("/admin/measurements/token/add/", "Save"),
        ("/admin/", "Log out"),
    ],
)
def test_signing_in_after_a_refusal_leads_back_to_the_form(
    live_server, page, admin_user, lost, address, button
):
    install_built_in_backends()
    form_page = live_server.url + address.format(run=Run.objects.create().pk)
    sign_in_browser(page, live_server, admin_user)
    page.goto(form_page)
    page.context.clear_cookies(**lost)
    with page.expect_navigation():
        page.get_by_role("button", name=button, exact=True).click()
    if "/admin/login/" not in page.url:
        page.get_by_role("link", name="Staff sign-in").click()
    sign_in_by_password(page)
    assert page.url == form_page
    assert Run.objects.get().status == "queued"


def test_signing_in_from_a_spent_link_does_not_lead_back_to_its_refusal(live_server, page, admin_user):
    page.goto(f"{live_server.url}{sign_in_path()[:-4]}/")
    page.get_by_role("link", name="Staff sign-in").click()
    sign_in_by_password(page)
    assert page.url == f"{live_server.url}/runs/"
