"""Starting a capacity search in the browser, and reading its result."""

import pytest
from playwright.sync_api import expect

from measurements.models import Run
from tests.support.browser import assert_usable
from tests.support.capacity import add_remote_backend, store_search
from tests.support.factories import Fake, make_run
from tests.support.staff import sign_in_browser
from workers import tasks
from workers.runs.backends import install_built_in_backends
from workers.runs.requests import request_of

pytestmark = pytest.mark.django_db


@pytest.mark.slow
def test_the_run_page_charts_each_limit_and_leads_to_the_hosts_needed(live_server, page):
    run = store_search("a", holds=24)
    page.goto(f"{live_server.url}/runs/{run.pk}/")
    expect(page.get_by_role("heading", name="24 rollouts at once")).to_be_visible()
    expect(page.locator("#capacity .chart[data-drawn]")).to_have_count(5)
    expect(page.locator("#capacity tbody tr")).to_have_count(10)
    expect(page.locator(".case > .scroll:first-of-type")).to_have_count(2)
    assert_usable(page)
    page.get_by_role("link", name="Calculate the hosts needed").click()
    page.get_by_role("textbox", name="Rollouts per step").fill("100")
    page.get_by_role("button", name="Calculate").click()
    expect(page.locator("#hosts tbody td").first).to_have_text("5")
    assert_usable(page)


@pytest.mark.slow
def test_staff_start_a_search_that_a_worker_runs(live_server, page, admin_user):
    install_built_in_backends()
    sign_in_browser(page, live_server, admin_user)
    page.goto(f"{live_server.url}/backends/process/")
    page.get_by_role("link", name="Find its capacity").click()
    assert_usable(page)
    page.get_by_label("Failure limit").fill("50")
    page.get_by_label("Most rollouts to try").fill("1")
    page.get_by_role("button", name="Queue the search").click()
    expect(page.get_by_role("button", name="Cancel this run")).to_be_visible()
    run = Run.objects.get()
    assert (request_of(run).backends, request_of(run).limits.max_failures) == (["process"], 0.5)
    tasks.measure(str(run.pk))
    expect(page.get_by_role("heading", name="at least 1 rollout at once")).to_be_visible()


def test_the_form_requires_a_ceiling_for_a_remote_backend_and_names_a_bad_limit(admin_client):
    add_remote_backend("far")
    asked = {"backend": "far", "suite": "quick", "max_failures": 1}
    assert "“Most rollouts to try” is required" in admin_client.post("/runs/capacity/", asked).text
    assert (
        "“Tax limit” must be at most 100"
        in admin_client.post("/runs/capacity/", asked | {"max_tax": 101}).text
    )
    assert not Run.objects.exists()


@pytest.mark.parametrize("windows", [0, 3])
def test_a_running_search_shows_its_windows_so_far(client, windows):
    page = client.get(f"/runs/{store_search('a', 24, most_windows=windows, status='running').pk}/").text
    assert ("Searching for the capacity of a" in page, page.count(">within limits<")) == (True, windows)


def test_other_pages_list_none_of_a_searchs_cases(client):
    make_run({"a": Fake()}, ["warm"])
    assert "envtax capacity BACKEND" in client.get("/tax/").text
    store_search("a", holds=24)
    store_search("only-searched", holds=2)
    for path in ("/", "/tax/", "/backends/", "/backends/a/", "/backends/only-searched/"):
        page = client.get(path)
        assert (page.status_code, "confirming" in page.text, "search)" in page.text) == (200, False, False)


def test_an_uploaded_search_alone_does_not_advertise_an_empty_board(client):
    make_run({"a": Fake()}, ["warm"])
    store_search("theirs", holds=1, origin="uploaded")
    assert "section=elsewhere" not in client.get("/tax/").text
    make_run({"theirs": Fake()}, ["warm"], origin="uploaded")
    assert "section=elsewhere" in client.get("/tax/").text
