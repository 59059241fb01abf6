import csv
import statistics
from datetime import timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect

from dashboard.pages.sign_in import sign_in_path
from measurements import units
from measurements.models import Run, Series
from tests.support.browser import assert_usable, wait_for_charts
from tests.support.factories import START, Fake, make_run
from workers.runs.backends import install_built_in_backends

MARKUP = '<a href="x">b</a><img src=x>'
LONG = "n" * 100


def test_staff_sign_in_start_a_run_watch_it_and_cancel_it(live_server, page):
    install_built_in_backends()
    page.goto(live_server.url + sign_in_path())
    expect(page.get_by_role("button", name="Sign in")).to_be_focused()
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Continue without a password").click()
    page.get_by_role("link", name="Start a run").first.click()
    assert_usable(page)
    page.get_by_label("warm", exact=True).check()
    page.get_by_label("Trials").fill("7")
    page.get_by_role("button", name="Queue the run").click()
    expect(page.get_by_text("no worker is online")).to_be_visible()
    expect(page.locator("pre")).to_contain_text("--scenario warm --trials 7")

    Run.objects.update(status="running", rounds_done=3, rounds_planned=7)
    expect(page.get_by_text("3 of 7 rounds")).to_be_visible()
    page.get_by_role("button", name="Cancel this run").click()
    expect(page.get_by_text("Cancelling.")).to_be_visible()
    assert Run.objects.get().cancel_requested
    Run.objects.update(status="cancelled")
    expect(page.get_by_text("This run was cancelled")).to_be_visible()


def test_without_javascript_a_figure_leads_to_its_samples_their_csv_and_a_trial(live_server, browser):
    run = make_run(rounds=9)
    page = browser.new_context(java_script_enabled=False).new_page()
    page.goto(f"{live_server.url}/runs/")
    page.get_by_role("link", name=run.short_id).click()
    page.get_by_role("link", name="cold", exact=True).click()
    figure = page.get_by_role("region", name="Median times under cold").locator("a.figure").first
    shown = figure.inner_text()
    figure.click()
    expect(page.locator("#summary .chosen")).to_contain_text(shown)
    expect(page.get_by_role("region", name="Samples").locator("tbody tr")).to_have_count(9)

    with page.expect_download() as download:
        page.get_by_role("link", name="All startup samples (CSV)").click()
    rows = list(csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines()))
    assert [(row["backend"], row["scenario"], row["metric"]) for row in rows] == [
        ("eager", "cold", "startup")
    ] * 9
    assert units.duration(statistics.median(float(row["duration_ms"]) for row in rows)) == shown

    page.get_by_role("link", name="Trial 4").click()
    expect(page.locator("pre").first).to_have_text("echo $((6 * 7))")
    expect(page.locator("pre.output").first).to_have_text("42")


def test_a_history_of_runs_in_one_minute_repeats_no_tick(live_server, page):
    for seconds in (0, 20):
        make_run({"a": 10}, ["warm"], rounds=1, created_at=START + timedelta(seconds=seconds))
    page.goto(f"{live_server.url}/backends/a/")
    wait_for_charts(page)
    ticks = page.locator(".xtick").all_text_contents()
    assert len(set(ticks)) == len(ticks) > 1
    assert "".join(ticks).count("Jan") == 1


@pytest.fixture
def awkward_run(transactional_db):
    install_built_in_backends()
    backends = {MARKUP: 5, LONG: Fake(failure_rate=0.5, error=MARKUP + LONG), "broken": Fake(failure_rate=1)}
    backends |= {"absent": Fake(problem=LONG * 2), **{f"backend {n}": 10 + n for n in range(26)}}
    make_run({LONG: 10}, ["warm"], rounds=12)
    return make_run(backends, ["warm"], rounds=12, images=["one", LONG])


def test_pages_are_usable_with_thirty_awkward_backends(live_server, page, awkward_run):
    series = Series.objects.filter(participant__name=LONG).last()
    run = f"/runs/{awkward_run.pk}/"
    below = f"{run}series/{series.pk}/"
    for url in ("/method/", "/backends/", f"/backends/{LONG}/", "/runs/", below, f"{below}trials/0/", run):
        page.goto(live_server.url + url)
        assert_usable(page)
    wait_for_charts(page)
    expect(page.locator(".plot .legendtext").first).to_contain_text('<a href="x"')
    assert page.locator(".plot .nsewdrag").bounding_box()["width"] > 200, "the legend squeezes the plot"
    expect(page.locator("main img, .plot a")).to_have_count(0)
