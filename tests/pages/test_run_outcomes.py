"""What became of a run, as a person sees it."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from dashboard.presentation.timings.run_text import run_report
from measurements.models import Series
from measurements.recorded.conditions import BackendFacts
from measurements.samples import Case, Sample, Status
from tests.support.browser import assert_usable
from tests.support.capacity import store_search
from tests.support.factories import Fake, make_run, store_series
from tests.support.staff import sign_in_browser

pytestmark = pytest.mark.django_db

STOPPED = "it was stopped because it kept timing out"


def hung_run():
    run = make_run({"a": Fake(facts=BackendFacts(refusals={"warm": STOPPED, "cold": STOPPED}))}, [])
    store_series(run, "a", Case("warm"), [Sample(1, "startup", Status.TIMEOUT, error="no answer")])
    Series.objects.create(participant=run.participants.get(), scenario="cold", cache="cold")
    return run


def test_the_terminal_says_that_every_trial_failed_and_programs_get_the_same_status(client):
    run = hung_run()
    report = run_report(run)
    assert report.startswith(f"Run {run.pk} ended, but every trial failed.")
    assert f"a: {STOPPED}" in report
    assert f"a not measured: {STOPPED}" in " ".join(report.split())
    assert client.get(f"/api/v1/runs/{run.pk}").json()["status"] == "finished"


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_failed_runs_unverified_trials_and_searches_stand_out(live_server, page, admin_user):
    failed, search = hung_run(), store_search("a", holds=24)
    lack = {"check": "teardown", "trials": 19, "error": "its sandboxes could not be listed: 503"}
    older = make_run(
        {"a": Fake(facts=BackendFacts(unverified=[lack]))},
        ["warm"],
        origin="imported",
        created_at=failed.created_at - timedelta(days=9),
    )
    older.participants.update(teardown_verified=False)
    sign_in_browser(page, live_server, admin_user)

    page.goto(f"{live_server.url}/runs/")
    statuses = page.locator("tbody .mark").filter(has_text=re.compile("finished|failed|search"))
    expect(statuses).to_have_text(["finished", "capacity search", "every trial failed", "finished"])
    expect(page.locator("tbody .mark.good")).to_have_count(2)
    page.get_by_role("link", name=failed.short_id).click()
    expect(page.locator("h1 .bad")).to_have_text("every trial failed")
    expect(page.locator(".notice", has_text=STOPPED)).to_have_count(1)

    page.goto(f"{live_server.url}/runs/{older.pk}/")
    expect(page.get_by_text(f"Teardown unverified in 19 trials: {lack['error']}", exact=True)).to_be_visible()

    page.goto(f"{live_server.url}/backends/a/")
    expect(page.get_by_text("24 rollouts at once")).to_be_visible()
    dates = page.get_by_role("region", name="History").get_by_role("rowheader")
    expect(dates.last).to_have_text(f"{older.created_at:%Y-%m-%d %H:%M}")
    assert_usable(page)
    page.get_by_role("link", name="the search of").click()
    expect(page.locator("h1")).to_contain_text(f"Capacity search {search}")

    for path in ("", f"{failed.pk}/change/"):
        page.goto(f"{live_server.url}/admin/measurements/run/{path}")
        expect(page.get_by_text("Every trial failed", exact=True)).to_have_count(1)
