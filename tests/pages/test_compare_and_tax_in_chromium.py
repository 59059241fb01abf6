"""The compare page and the tax calculator, used as a visitor would."""

import json
import re
from io import StringIO

import pandas
import pytest
from django.core.management import call_command
from playwright.sync_api import expect

from measurements import units
from measurements.models import Run
from measurements.samples import Case
from tests.support.browser import assert_fits_a_phone, assert_usable, wait_for_charts
from tests.support.factories import Fake, make_run, samples_of, store_series

MARKUP = "<b>%{x}</b><img src=x>&amp;"


def command_json(*arguments):
    output = StringIO()
    call_command(*arguments, "--json", stdout=output)
    return json.loads(output.getvalue())


def row_of(page, section, backend):
    return page.locator(f"#{section} tbody tr", has=page.get_by_role("link", name=backend, exact=True))


def drawn_values(page, section, place=0):
    """The dots of one chart as Plotly holds them, from the top."""
    wait_for_charts(page)
    plot = page.locator(f"#{section} .plot").nth(place)
    return plot.evaluate("plot => plot.data[0].x")


def test_chart_table_csv_and_command_line_agree_down_to_the_samples(page, live_server):
    make_run(["dsec-style", "docker"], rounds=8)
    page.goto(f"{live_server.url}/compare/")
    assert_usable(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Summary CSV").first.click()
    summary = (
        pandas.read_csv(download.value.path()).query("scenario == 'warm'").set_index(["metric", "backend"])
    )
    for place, metric in enumerate(["startup", "exec", "teardown"]):
        medians = summary.loc[metric].loc[["dsec-style", "docker"], "median_ms"]
        assert drawn_values(page, "medians", place) == pytest.approx(list(medians))
        for backend, ms in medians.items():
            expect(row_of(page, "medians", backend).locator(".figure").nth(place)).to_have_text(
                units.duration(ms)
            )

    printed = command_json("compare", "docker", "dsec-style")
    pair = row_of(page, "pairs", "docker")
    expect(pair).to_contain_text(f"{printed['verdict']}: {units.ratio(printed['ratio'])}")
    expect(pair).to_contain_text(units.interval(printed["low"], printed["high"], units.ratio))
    for each in command_json("tax")["backends"]:
        expect(row_of(page, "tax", each["backend"])).to_contain_text(units.share(each["tax"]))

    figure = row_of(page, "medians", "docker").locator(".figure").first
    median = figure.inner_text()
    figure.click()
    page.wait_for_url("**/series/*/?metric=startup")
    expect(page.locator("main")).to_contain_text(median)


def test_a_visitor_picks_backends_scenario_and_concurrency_by_keyboard(page, live_server):
    make_run({"a": 10, "b": 20, "c": 40}, ["warm", "burst"], rounds=6)
    page.goto(f"{live_server.url}/compare/")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to content")).to_be_focused()
    page.get_by_text("Choose runs and backends").press("Enter")
    for name in "bc":
        page.get_by_role("checkbox", name=name, exact=True).press("Space")
    page.get_by_role("button", name="Show").press("Enter")
    expect(page.locator("h1")).to_contain_text("b is fastest")
    page.get_by_role("link", name="burst", exact=True).press("Enter")
    page.get_by_role("link", name="4", exact=True).press("Enter")
    expect(page.locator("h1")).to_contain_text(re.compile("b is fastest .* 4 at once"))
    assert page.url.endswith("/?backend=b&backend=c&scenario=burst&concurrency=4")


def test_charts_fill_in_while_a_run_lasts(page, live_server):
    run = make_run({}, status="running", rounds_planned=4, activity="preparing")
    page.goto(live_server.url)
    expect(page.locator("#progress")).to_contain_text("preparing")
    assert_usable(page)
    store_series(run, "a", Case("warm"), samples_of([5, 7]))
    Run.objects.update(status="finished")
    expect(page.locator("#progress")).to_have_count(0)
    assert drawn_values(page, "medians") == [6]
    expect(page.locator("h1")).to_have_count(1)


@pytest.mark.parametrize("path", ["/compare/", "/tax/"])
def test_thirty_backends_with_awkward_names_stay_readable_and_markup_stays_text(page, live_server, path):
    backends = {f"b{number}": 10 + number for number in range(27)}
    backends |= {"x" * 100: 1, MARKUP: 2, "failing": Fake(failure_rate=1, error=MARKUP)}
    make_run(backends, ["warm"], rounds=6)
    page.goto(live_server.url + path)
    page.locator("details.more").evaluate_all("all => all.forEach(each => (each.open = true))")
    assert_fits_a_phone(page)
    expect(page.get_by_text(f"every trial failed: {MARKUP}").first).to_be_visible()
    assert page.locator("main img").count() == 0
    expect(page.locator("#medians .plot, .bars").first).to_contain_text(MARKUP[:11])
    lines = page.locator("#distributions .plot, #rollouts .plot").first
    lines.evaluate("plot => Plotly.Fx.hover(plot, [{curveNumber: 1, pointNumber: 1}])")
    expect(lines.locator(".hovertext")).to_contain_text(MARKUP)


def test_an_empty_page_is_usable_and_charts_follow_the_colour_scheme(page, live_server):
    page.goto(live_server.url)
    assert_usable(page)
    make_run({"a": 1}, ["warm"], rounds=1)
    page.reload()
    figure = page.locator(".plot .textpoint text").first
    expect(figure).to_have_css("fill", "rgb(28, 33, 38)")
    page.emulate_media(color_scheme="dark")
    expect(figure).to_have_css("fill", "rgb(228, 231, 234)")


def test_a_chart_says_where_a_figure_is_missing(page, live_server):
    make_run({"a": 300, "b": Fake(unsupported={"fork": "it cannot"})}, ["state"], rounds=6)
    page.goto(live_server.url)
    expect(page.locator(".plot").get_by_text("not supported")).to_have_count(1)
