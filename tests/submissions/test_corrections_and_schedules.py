"""A correction takes one backend away until staff approve it. The others go on being measured."""

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from measurements.models import Backend, Run, Schedule
from tests.support.browser import assert_fits_a_phone
from tests.support.staff import sign_in_browser, staff_with
from tests.support.submitting import decide, form_data, signed_in, submit
from workers.runs.requests import RunRequest, create_run
from workers.runs.schedules import queue_due_runs
from workers.submissions.checks import waiting_for_check

pytestmark = pytest.mark.django_db

BOTH = ["other", "mine"]


@pytest.fixture
def link(client):
    Backend.objects.create(name="other", driver="process")
    Schedule.objects.create(name="hourly", request=RunRequest(backends=BOTH).model_dump())
    link = submit(client)
    decide()
    return link


def backends_of_next_turn():
    Run.objects.update(status="finished")
    Schedule.objects.update(next_at=timezone.now())
    return [name for run in queue_due_runs() for name in run.request["backends"]]


def test_a_schedule_measures_the_others_and_staff_see_what_waits(live_server, page, link, admin_user):
    page.goto(f"{live_server.url}{link}correct/")
    page.get_by_label("Hardware").fill("two racks")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#state")).to_contain_text("Waiting for approval")
    assert backends_of_next_turn() == ["other"]

    sign_in_browser(page, live_server, admin_user)
    page.goto(f"{live_server.url}/admin/")
    left_out = page.get_by_role("region", name="Left out of schedules")
    expect(left_out).to_contain_text("hourly leaves out mine, which is waiting for approval.")
    assert_fits_a_phone(page)
    left_out.get_by_role("link").click()
    expect(page.locator(".field-problem")).to_contain_text("'mine' was left out, because it is waiting for")
    expect(page.get_by_label("mine (is waiting for approval)")).to_be_checked()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".messagelist")).to_contain_text("successfully")

    page.goto(f"{live_server.url}/admin/")
    page.get_by_role("region", name="Waiting for approval").get_by_role("link", name="mine").click()
    page.get_by_label("Approve").check()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".messagelist")).to_contain_text("successfully")
    assert backends_of_next_turn() == BOTH
    assert Schedule.objects.get().problem == ""
    page.goto(f"{live_server.url}/admin/")
    expect(page.locator("#waiting, #left-out")).to_have_count(0)


def test_a_withdrawal_does_not_stop_a_schedule(client, link):
    client.post(f"{link}withdraw/")
    assert backends_of_next_turn() == ["other"]


def test_the_index_names_only_what_its_reader_may_see(client, link):
    client.post(f"{link}correct/", form_data(hardware="two racks"))
    submit(client, name="<b>new")
    deciding, curating = (
        signed_in(staff_with(each)).get("/admin/").text for each in ("add_backend", "add_claim")
    )
    assert "a correction to mine" in deciding and "&lt;b&gt;new" in deciding and "hourly" not in deciding
    assert "mine" not in curating


def running_with_another():
    create_run(RunRequest(backends=BOTH))
    Run.objects.update(status="running")


def test_a_shared_run_outlasts_a_new_description_but_not_a_withdrawal(client, link):
    running_with_another()
    client.post(f"{link}correct/", form_data(hardware="two racks"))
    decide()
    assert not Run.objects.get().cancel_requested and not waiting_for_check()
    client.post(f"{link}withdraw/")
    assert Run.objects.get().cancel_requested


@pytest.mark.parametrize(
    "change",
    [{"option_api_url": "http://127.0.0.1:10"}, {"option_api_key": "", "forget_secrets": "on", "cpus": 4}],
)
def test_a_shared_run_stops_when_its_access_is_taken_away(client, link, change):
    running_with_another()
    client.post(f"{link}correct/", form_data(**change))
    assert Run.objects.get().cancel_requested
