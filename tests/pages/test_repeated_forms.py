"""A form that is sent twice stores one thing, and both requests get the same reply."""

import re
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Event

import pytest
from bs4 import BeautifulSoup
from django.contrib.auth.models import Group, User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.db.models.signals import post_save
from django.test import Client
from django.utils import timezone
from playwright.sync_api import expect

from dashboard.rate_limits import SUBMISSIONS
from measurements.claims.models import Claim
from measurements.credentials import digest_of
from measurements.models import Allowance, Backend, FormReceipt, Run, Schedule, Submission, Token
from tests.support.staff import sign_in_browser
from tests.support.submitting import fill_in, form_data, signed_in
from workers.runs.backends import install_built_in_backends

pytestmark = pytest.mark.django_db(transaction=True)

RUN = {"backends": "process", "suite": "quick", "link": "unlimited"}
PASSWORD = "a long walk uphill"
FORMS = {
    "/submit/": (Submission, form_data()),
    "/runs/new/": (Run, RUN),
    "/runs/capacity/": (Run, {"backend": "process", "suite": "quick"}),
    "/admin/measurements/token/add/": (Token, {"holder": "Some lab"}),
    "/admin/measurements/backend/add/": (Backend, {"name": "second", "driver": "process"}),
    "/admin/measurements/schedule/add/": (Schedule, RUN | {"name": "hourly"}),
    "/admin/claims/claim/add/": (Claim, {"system": "A", "statement": "B", "slug": "c", "status": "draft"}),
    "/admin/auth/group/add/": (Group, {"name": "readers"}),
    "/admin/auth/user/add/": (User, {"username": "new", "password1": PASSWORD, "password2": PASSWORD}),
}


def filled(client, address, typed):
    """What a browser would send: the page's own values, and what was typed."""
    page = BeautifulSoup(client.get(address).text, "html.parser")
    inputs = page.select("form input[name][value]:not([type=checkbox], [type=radio], [type=submit])")
    return {each["name"]: each["value"] for each in inputs} | typed


def at_once(send):
    together = Barrier(2, timeout=60)

    def when_both_are_ready(_):
        together.wait()
        try:
            return send()
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(when_both_are_ready, range(2)))


@pytest.mark.parametrize("address", FORMS)
def test_two_requests_at_once_store_one_thing_and_get_one_reply(admin_user, address):
    install_built_in_backends()
    model, typed = FORMS[address]
    sender = Client if address == "/submit/" else lambda: signed_in(admin_user)
    clients = [sender(), sender()]
    data, before = filled(clients[0], address, typed), model.objects.count()
    first, second = at_once(lambda: clients.pop().post(address, data))
    assert model.objects.count() == before + 1
    assert (first.status_code, first.get("Location"), first.text) == (
        second.status_code,
        second.get("Location"),
        second.text,
    )


def test_two_imports_at_once_lead_to_one_run(admin_user):
    clients, content = (
        [signed_in(admin_user), signed_in(admin_user)],
        b"backend,metric,duration_ms\na,startup,1\n",
    )
    replies = at_once(lambda: clients.pop().post("/import/", {"file": SimpleUploadedFile("a.csv", content)}))
    assert [reply.url for reply in replies] == [f"/runs/{Run.objects.get().pk}/"] * 2


def test_a_repeat_spends_no_allowance_and_the_database_cannot_give_its_link(client):
    client.post("/submit/", form_data(name="earlier"))
    Allowance.objects.update(used=SUBMISSIONS.times - 1)
    data = filled(client, "/submit/", form_data())
    [link] = {client.post("/submit/", data).url for _ in range(2)}
    assert link.split("/")[2] not in str(list(FormReceipt.objects.values()))


def test_a_changed_form_a_new_form_and_a_programs_request_each_store_another(admin_client):
    install_built_in_backends()
    data = filled(admin_client, "/runs/new/", RUN)
    requests = [data, data | {"trials": 7}, filled(admin_client, "/runs/new/", RUN), RUN, RUN]
    assert len({admin_client.post("/runs/new/", each).url for each in requests}) == Run.objects.count() == 5


def test_a_refusal_is_not_remembered_and_a_receipt_expires(client):
    taken = Backend.objects.create(name="mine", driver="process")
    data = filled(client, "/submit/", form_data())
    assert client.post("/submit/", data).status_code == 200
    taken.delete()
    link = client.post("/submit/", data).url
    FormReceipt.objects.update(ends_at=timezone.now())
    assert client.post("/submit/", data).url != link
    assert FormReceipt.objects.count() == 1


def click_twice(page, name, model):
    """The second click comes while the server is storing the first, whose reply the browser then drops."""
    storing, clicked_again = Event(), Event()

    def hold(**_):
        storing.set()
        assert clicked_again.wait(60)

    # Playwright's own click would wait for the first one's page.
    box = page.get_by_role("button", name=name, exact=True)
    box.scroll_into_view_if_needed()
    place = box.bounding_box()
    post_save.connect(hold, model)
    try:
        page.mouse.click(place["x"] + 5, place["y"] + 5)
        assert storing.wait(60)
        with page.expect_request(lambda request: request.method == "POST"):
            page.mouse.click(place["x"] + 5, place["y"] + 5)
    finally:
        clicked_again.set()
        post_save.disconnect(hold, model)


def test_after_a_double_click_on_submit_the_owner_can_withdraw_the_only_key(live_server, page):
    page.goto(f"{live_server.url}/submit/")
    fill_in(page)
    click_twice(page, "Submit", Submission)
    page.get_by_text("Withdraw it").click()
    expect(page.get_by_text("sent more than once")).to_be_visible()
    page.get_by_role("button", name="Withdraw permanently").click()
    expect(page.locator("#state")).to_contain_text("Withdrawn")
    assert not Submission.objects.get().has_secret


def test_a_double_click_queues_one_run_and_going_back_queues_another(live_server, page, admin_user):
    install_built_in_backends()
    sign_in_browser(page, live_server, admin_user)
    page.goto(f"{live_server.url}/runs/new/")
    click_twice(page, "Queue the run", Run)
    expect(page.get_by_text("sent more than once")).to_be_visible()
    assert page.url.endswith(f"/runs/{Run.objects.get().pk}/")
    page.go_back()
    page.get_by_role("button", name="Queue the run").click()
    expect(page.get_by_role("button", name="Cancel this run")).to_be_visible()
    assert Run.objects.count() == 2


def test_a_double_click_issues_one_token_and_shows_it(live_server, page, admin_user):
    sign_in_browser(page, live_server, admin_user)
    page.goto(f"{live_server.url}/admin/measurements/token/add/")
    page.get_by_label("Holder").fill("Some lab")
    click_twice(page, "Save", Token)
    shown = page.get_by_text(re.compile("^envtax_")).inner_text()
    assert Token.objects.get().digest == digest_of(shown)
