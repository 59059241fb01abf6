"""What a submitter can still do once the backend has results."""

from threading import Event as Flag

import pytest
from playwright.sync_api import expect

from measurements.models import Backend, Run, Submission
from measurements.selection.choosing import ResultSource, board_results
from tests.support.factories import Fake, make_run
from tests.support.submitting import decide, form_data, submit
from workers.runs.requests import RunRequest, create_run
from workers.submissions.checks import check_next

pytestmark = pytest.mark.django_db


def measured_as(name, scenarios=("warm",)):
    run = make_run({name: Fake()}, scenarios)
    Submission.objects.update(status="passed", run=run, runs_queued=1)
    return run


def correct(page, address, label, text):
    page.goto(f"{address}correct/")
    page.get_by_label(label, exact=True).fill(text)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()


def test_a_new_key_is_checked_and_nothing_is_measured_again(live_server, page, client, e2b_server, settings):
    settings.ENVTAX_ALLOWED_NETWORKS = ["127.0.0.1/32"]
    address = live_server.url + submit(client, e2b_server.options())
    decide()
    run = measured_as("mine")

    correct(page, address, "API key", "mistyped-key")
    assert check_next(Flag()) is None
    page.reload()
    state = page.locator("#state").inner_text()
    assert "rejected the API key" in state and "nothing was measured" not in state
    assert "cannot run" in client.get("/backends/mine/").text

    page.get_by_role("button", name="Check it again").click()
    expect(page.locator("#state")).to_contain_text("It will be checked")
    correct(page, address, "API key", e2b_server.key)
    assert check_next(Flag()) is None
    page.reload()
    assert "Measured." in page.locator("#state").inner_text()
    assert "cannot run" not in client.get("/backends/mine/").text
    assert list(Run.objects.all()) == [run]

    correct(page, address, "Contact", "other@example.org")
    assert not Submission.objects.get().is_busy


@pytest.mark.parametrize(
    ("ending", "runs"),
    [({}, 1), ({"status": "failed"}, 2), ({"status": "cancelled"}, 1)],
    ids=["queued", "failed", "cancelled"],
)
def test_a_key_that_is_replaced_before_its_run_ends_is_checked_too(
    client, e2b_server, settings, ending, runs
):
    settings.ENVTAX_ALLOWED_NETWORKS = ["127.0.0.1/32"]
    link = submit(client, e2b_server.options(api_key="revoked-key"))
    decide()
    Submission.objects.update(status="passed", run=create_run(RunRequest(backends=["mine"])), runs_queued=1)
    client.post(f"{link}correct/", form_data(e2b_server.options()))
    Run.objects.update(**ending)
    check_next(Flag())
    assert Submission.objects.get().findings and Run.objects.count() == runs


def test_a_new_key_in_the_admin_drops_what_was_said_of_the_old_one(client, admin_client):
    submit(client)
    decide()
    backend = Backend.objects.get(name="mine")
    Backend.objects.update(
        checked_at=backend.created_at, problem="wrong key", conformance_problem="wrong key"
    )
    form = {"driver": "e2b", "options": '{"api_url": "http://127.0.0.1:9", "template": "base"}'}
    change = f"/admin/measurements/backend/{backend.pk}/change/"
    assert admin_client.post(change, form).status_code == 302
    assert "cannot run" in client.get("/backends/mine/").text
    admin_client.post(change, form | {"secret_api_key": "the-right-key"})
    page = client.get("/backends/mine/").text
    assert "not checked" in page and "wrong key" not in page


def test_a_renamed_backend_is_ranked_once_beside_the_others(live_server, page, client):
    make_run({"rival": Fake()}, ["warm"])
    address = live_server.url + submit(client, name="first")
    decide()
    old = measured_as("first")

    def rename(name):
        correct(page, address, "Name", name)
        decide()

    def on_board(*names):
        return sorted(each.name for each in board_results(ResultSource(), names).backends if each.series)

    rename("second")
    assert on_board() == ["first", "rival"]
    measured_as("second")
    page.goto(address)
    page.get_by_role("link", name="the comparison").click()
    table = page.locator("main table").first.inner_text()
    assert ("rival" in table, "second" in table, "first" in table) == (True, True, False)
    assert "first" in client.get(f"/runs/{old.pk}/").text and on_board("first") == ["first"]

    rename("third")
    assert on_board() == ["rival", "second"]
    rename("first")
    measured_as("first")
    client.post(f"{address}withdraw/")
    Submission.objects.all().delete()
    assert on_board() == ["first", "rival"]


def test_the_comparison_opens_at_a_scenario_that_was_measured(client):
    make_run({"rival": Fake()}, ["warm", "episode"])
    link = submit(client)
    decide()
    measured_as("mine", ["episode"])
    assert '<a href="/compare/?scenario=episode">the comparison</a>' in client.get(link).text
