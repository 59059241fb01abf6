"""The front page, the calculator and the report, each followed to the end as a visitor would."""

import csv
import re
from dataclasses import replace
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from django.core.management import call_command
from playwright.sync_api import expect

from dashboard.presentation.tax.tables import interval_text
from measurements import units
from measurements.jobs.storing import audit_example
from measurements.models.profile import NamedProfile
from tests.support.browser import PHONE, assert_usable, wait_for_charts
from tests.support.capacity import store_search
from tests.support.factories import KNOWN, Fake, make_run

NO_EPISODE = {"episode": "it has no Python"}
TEN = KNOWN | {
    "process": replace(KNOWN["process"], unsupported=NO_EPISODE | {"cold": "it has no image"}),
    "agentenv-style": replace(KNOWN["agentenv-style"], unsupported=NO_EPISODE),
    "bubblewrap": Fake(10, unsupported={"cold": "it has no cache"}),
    "gvisor": Fake(500, cold_ms=9500),
    "kubernetes": Fake(700, cold_ms=9900),
}
INPUTS = {
    **{"turns": "7", "model_seconds": "1.5", "rollouts": "16", "gpus": "24", "price": "3.5"},
    **{"current": "b", "spread": "0.3", "cold_share": "0.25", "train_seconds": "12", "per_minute": "90"},
    "commands_per_turn": "2",
}
WORDS_OUTSIDE_TABLES = """() => {
    const tables = [...document.querySelectorAll("table")];
    tables.forEach((table) => (table.style.display = "none"));
    const words = document.body.innerText.trim().split(/\\s+/).length;
    tables.forEach((table) => (table.style.display = ""));
    return words;
}"""


def ten_backends():
    make_run(TEN, ["warm", "cold", "episode"], rounds=6)


def field(page, label):
    return page.get_by_role("textbox", name=label)


def inputs_of(page):
    return page.evaluate("names => names.map(name => document.forms.workload[name].value)", list(INPUTS))


def download(page, section, link):
    with page.expect_download() as started:
        page.locator(section).get_by_role("link", name=link).click()
    with started.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def figures_in(page, section):
    """By backend, the text of each cell."""
    return page.locator(f"{section} tbody tr:has(.backend)").evaluate_all(
        """rows => Object.fromEntries(rows.map(row => [row.querySelector(".backend").textContent,
            [...row.querySelectorAll("td:not(.rank)")].map(cell => cell.innerText.trim().split("\\n"))]))"""
    )


def share(row, name, at_least=False):
    return (units.least_share if at_least else units.share)(float(row[name]))


def tax_cell(row):
    interval = interval_text(*(float(row[name]) for name in ("tax", "low", "high")))
    return [share(row, "tax", row["at_least"] == "true"), *filter(None, [interval])]


def test_the_first_screen_holds_the_answer_and_the_whole_chart_while_a_run_lasts(page, live_server):
    ten_backends()
    make_run({}, status="running", rounds_planned=26, activity="warm, round 3 of 20")
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(live_server.url)
    wait_for_charts(page)
    expect(page.locator(".bars .backend")).to_have_count(10)
    for part in (".intro", "h1", ".bars", ".workload"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert 100 < page.evaluate(WORDS_OUTSIDE_TABLES) < 450
    assert_usable(page)
    page.locator(".bars .figure").first.click()
    page.wait_for_url("**/series/*/")


@pytest.mark.parametrize("path", ["/", "/report/"])
def test_a_phone_shows_each_interval(page, live_server, path):
    make_run({"a": 1000, "b": 5000}, rounds=6)
    page.set_viewport_size(PHONE)
    page.goto(live_server.url + path)
    cells = page.locator(".bars td").all_inner_texts()
    assert cells and all(re.search(r"%\s+[\d.]+% to [\d.]+%", cell) for cell in cells)
    expect(page.locator(".bars").get_by_text("95% intervals")).to_be_visible()


def test_every_csv_holds_its_sections_rows(page, live_server):
    ten_backends()
    make_run({"docker": KNOWN["docker"], "gvisor": TEN["gvisor"]}, ["burst"], rounds=6)
    page.goto(live_server.url)
    shown = figures_in(page, ".bars")
    rows = download(page, "#tax", "Tax CSV")
    assert list(rows[0])[:4] == ["backend", "tax", "low", "high"]
    assert sorted((row["backend"], row["cache"]) for row in rows) == sorted(
        (name, cache) for name in TEN for cache in ("warm", "cold")
    )
    for row in rows:
        expected = tax_cell(row) if row["tax"] else [row["why_no_result"].partition(":")[0]]
        assert shown[row["backend"]][row["cache"] == "cold"] == expected

    shown = figures_in(page, "#medians")
    rows = [row for row in download(page, "#medians", "Summary CSV") if row["cache"] == "warm"]
    assert {(row["backend"], row["metric"]): units.duration(float(row["median_ms"])) for row in rows} == {
        (name, metric): cell[0]
        for name, cells in shown.items()
        for metric, cell in zip(("startup", "exec", "teardown"), cells, strict=False)
    }

    page.goto(f"{live_server.url}/compare/?scenario=burst")
    rows = download(page, "#load", "Summary CSV")
    assert {
        (row["backend"], row["concurrency"]): units.duration(float(row["median_ms"])) for row in rows
    } == {
        (name, size): cell[0]
        for name, cells in figures_in(page, "#load").items()
        for size, cell in zip(("4", "16"), cells, strict=True)
    }

    page.goto(f"{live_server.url}/tax/?{urlencode(INPUTS | {'current': 'docker'})}")
    make_run({"docker": 1}, ["episode"], rounds=6)  # the files must still be of what is on the screen
    page.get_by_text("All figures").click()
    shown, rows = figures_in(page, "#iteration"), download(page, "#outcome", "Tax CSV")
    assert [row["backend"] for row in rows] == list(shown)
    for row in (row for row in rows if row["tax"]):
        cells = shown[row["backend"]]
        assert cells[0] == tax_cell(row)
        parts = [share(row, f"{part}_share") for part in ("work", "startup", "exec", "teardown")]
        assert [cell[0] for cell in cells[2:6]] == parts
    given = {name: value for name, value in INPUTS.items() if name not in ("current", "per_minute")}
    assert next(row for row in rows if row["backend"] == "gvisor").items() >= given.items()
    savings = figures_in(page, "#savings")
    saved = {row["backend"]: row for row in rows if row["saved_a_day"]}
    assert saved.pop("docker")["current"] == "docker"
    assert saved.keys() == savings.keys() - {"docker"}
    for name, row in saved.items():
        money = [units.amount(float(row[f"saved_a_day{end}"])) for end in ("", "_low", "_high")]
        assert savings[name][2] == [money[0], "{} to {}".format(*money[1:])]


def test_the_calculator_updates_as_you_type_and_a_shared_link_keeps_its_figures(page, live_server):
    make_run({"a": Fake(1000, noise=0), "b": Fake(5000, noise=0)}, rounds=6)
    page.goto(f"{live_server.url}/tax/")
    turns = field(page, "Turns per rollout")
    turns.fill("many")
    expect(turns).to_have_accessible_description(re.compile("must be a whole number"))
    expect(page.locator("#outcome table")).to_have_count(0)
    turns.fill("2")
    expect(page.locator("h1")).to_contain_text("25.9% of a rollout’s time with a")
    expect(turns).to_be_focused()
    expect(turns).not_to_have_attribute("aria-invalid", "true")
    page.get_by_text("All figures").click()
    field(page, "GPU price").fill("2")
    expect(field(page, "GPU price")).to_have_accessible_description(re.compile("requires GPUs"))
    field(page, "GPUs").fill("8")
    field(page, "Rollouts per step").fill("4")
    page.wait_for_url("**/tax/?turns=2&rollouts=4&gpus=8&price=2")
    expect(page.locator("#savings")).to_contain_text("money saved")
    expect(page.locator("#iteration")).to_be_visible()
    assert_usable(page)

    links, answers = [], []
    for step in (lambda: None, page.get_by_role("link", name="envtax", exact=True).click):
        step()
        links.append(page.get_by_role("link", name="Permanent link").evaluate("link => link.href"))
        answers.append(page.locator("h1, #recommendation, main table").all_text_contents())
    make_run({"a": 9000, "b": 1, "c": 2}, ["warm", "cold", "episode"], rounds=6)
    page.reload()
    assert page.locator("h1").text_content() != answers[1][0]
    for link, answer in zip(links, answers, strict=True):
        page.goto(link)
        assert page.locator("h1, #recommendation, main table").all_text_contents() == answer


def test_every_input_survives_every_link(page, live_server):
    make_run({"a": 100, "b": 900, "c": 500}, ["warm", "cold", "episode"], rounds=6)
    page.goto(f"{live_server.url}/tax/")
    page.get_by_text("More inputs:").click()
    for name, value in INPUTS.items():
        control = page.locator(f"#id_{name}")
        control.select_option(value) if name == "current" else control.fill(value)
    # Before the update has had time to arrive.
    page.get_by_role("link", name="lifecycle", exact=True).click()
    page.wait_for_url("**scenario=warm*")
    assert inputs_of(page) == list(INPUTS.values())

    page.get_by_text("Choose runs and backends").click()
    page.get_by_role("checkbox", name="a", exact=True).check()
    page.get_by_role("button", name="Show").click()
    page.wait_for_url("**backend=a*")
    assert (inputs_of(page), list(figures_in(page, "#savings"))) == (list(INPUTS.values()), ["a", "b"])

    field(page, "GPUs").fill("1")
    field(page, "GPUs").fill(INPUTS["gpus"])
    expect(page.locator("#outcome[aria-busy]")).to_have_count(0)
    start = page.url
    links = page.locator("a[href]:not(.skip)").evaluate_all("links => links.map(link => link.href)")
    asking = {url for url in links if urlsplit(url).path in ("/", "/tax/", "/compare/", "/report/")}
    assert len({urlsplit(url).path for url in asking}) == 4
    for url in asking:
        assert dict(parse_qsl(urlsplit(url).query)).items() >= INPUTS.items(), url
    for away, back in (
        ("Compare", "Calculator"),
        ("envtax", "Use your own numbers"),
        ("Make a report", "Change the"),
    ):
        page.get_by_role("link", name=away).first.click()
        page.get_by_role("link", name=back).first.click()
        page.wait_for_url("**/tax/*")
        assert inputs_of(page) == list(INPUTS.values()), away
    # The other links lead to pages that take no workload, from which one goes back.
    page.goto(start)
    page.locator("#savings .figure").first.click()
    page.wait_for_url("**/samples/*")
    assert_usable(page)
    page.go_back()
    assert inputs_of(page) == list(INPUTS.values())


@pytest.mark.parametrize(
    ("assumed", "opening"),
    [({}, "per day"), ({"spread": 0.5}, "in place of gvisor")],
    ids=["job", "workload"],
)
def test_the_report_opens_from_a_file_with_no_network_and_prints_on_three_pages(
    page, db, tmp_path, assumed, opening
):
    ten_backends()
    store_search("docker", holds=8)
    job = audit_example().job
    job.name = "</title><img src=x>"
    job.save()
    file = tmp_path / "report.html"
    call_command(
        "report",
        f"--output={file}",
        job=str(job.pk),
        rollouts=64,
        gpus=8,
        price=2,
        current="gvisor",
        **assumed,
    )
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.context.set_offline(True)
    page.goto(file.as_uri())
    expect(page.locator("h1")).to_contain_text(opening)
    expect(page.get_by_text(job.short_id if assumed else job.name).first).to_be_visible()
    assert page.locator("table i").last.bounding_box()["height"] > 0
    assert (requests, page.locator("script, a, img").count()) == ([file.as_uri()], 0)
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) in (1, 2, 3)
    assert_usable(page)


def test_it_all_works_without_javascript(browser, live_server):
    make_run({"a": Fake(1000, noise=0), "b": Fake(5000, noise=0)}, rounds=6)
    NamedProfile.objects.create(name="Ours", slug="ours", rollouts=64)
    page = browser.new_context(java_script_enabled=False).new_page()
    page.goto(live_server.url)
    expect(page.locator(".bar").first).to_be_visible()
    expect(page.locator(".chart").first).to_be_hidden()
    expect(page.locator("#medians").get_by_role("link", name="1.00 s").first).to_be_visible()
    page.get_by_role("link", name="Use your own numbers").click()
    field(page, "GPUs").fill("5")
    page.get_by_role("button", name="Ours").click()
    expect(field(page, "Rollouts per step")).to_have_attribute("placeholder", "64")
    field(page, "Turns per rollout").fill("2")
    field(page, "Turns per rollout").press("Enter")
    expect(page.locator("#savings caption")).to_contain_text("5 GPUs")
    permalink = urlsplit(page.get_by_role("link", name="Permanent link").get_attribute("href"))
    assert dict(parse_qsl(permalink.query, keep_blank_values=True)).keys() == {
        "turns",
        "gpus",
        "profile",
        "board",
    }
    advice = page.locator("#recommendation strong").inner_text()
    page.get_by_role("link", name="Make a report").click()
    expect(page.locator("h1")).to_have_text(advice)
    with page.expect_download() as started:
        page.get_by_role("link", name="Download").click()
    assert started.value.suggested_filename == "envtax-report.html"
