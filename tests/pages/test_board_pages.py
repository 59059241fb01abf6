"""The board as pages show it, and what their links keep."""

import csv
import html
import io
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from measurements.models.profile import NamedProfile
from tests.support.factories import CONDITIONS, EVERY_CASE, Fake, make_run
from tests.support.reading import headline_of, link_of, rows_of, text_of

pytestmark = pytest.mark.django_db

TABLES = [("/", "medians"), ("/compare/", "medians"), ("/tax/", "iteration")]


def names_in(page, section):
    return [row.lstrip("=0123456789 ").split()[0] for row in rows_of(page, section)]


def query_of(url):
    return parse_qs(urlsplit(url).query)


def header_link(page, text):
    return html.unescape(re.search(rf'<header.*?href="([^"]*)"[^>]*>{text}<', page.text, re.DOTALL)[1])


@pytest.mark.parametrize(("path", "section"), TABLES)
def test_ten_backends_measured_one_by_one_are_one_table(client, path, section):
    names = [f"b{number}" for number in range(10)]
    for place, name in enumerate(names):
        make_run({name: Fake(100 * 2**place, noise=0)}, ["warm"], rounds=6)
    for query in ({}, {"backend": names}):
        page = client.get(path, query)
        assert names_in(page, section) == names
        assert "b0" in headline_of(page)


@pytest.mark.parametrize(("path", "section"), TABLES)
def test_an_import_changes_no_figure_and_has_a_section_of_its_own(client, path, section):
    make_run({"a": 10, "b": 90}, rounds=6)
    before = client.get(path)
    make_run({"a": 900, "b": 1}, rounds=6, origin="imported")
    after = client.get(path)
    assert (headline_of(after), rows_of(after, section)) == (headline_of(before), rows_of(before, section))
    imported = client.get(link_of(after, "Show these results", "other-section"))
    assert names_in(imported, section) == ["b", "a"]
    assert "Measured here" in text_of(imported, "other-section")


@pytest.mark.parametrize(("path", "section"), TABLES)
def test_a_newer_failure_is_told_beside_the_last_good_result(client, path, section):
    make_run({"a": 10}, ["warm"], rounds=6)
    before = client.get(path)
    bad = make_run({"a": Fake(failure_rate=1, error="<b>it hung")}, ["warm"], rounds=6)
    page = client.get(path)
    assert headline_of(page) == headline_of(before)
    assert "newer failure" in rows_of(page, section)[0]
    assert f"a: in the newer run {bad}, every trial failed: <b>it hung" in text_of(page, section)


@pytest.mark.parametrize(("path", "section"), TABLES)
def test_the_board_headlines_its_largest_group_and_names_what_sets_the_others_apart(client, path, section):
    make_run({"a": 10, "b": 90}, ["warm"], rounds=6)
    make_run({"c": 1}, ["warm"], rounds=6, conditions=CONDITIONS.model_copy(update={"cpus_asked": 4}))
    page = client.get(path)
    assert re.search(r"\ba\b", headline_of(page))
    assert "CPUs asked: 1.0 against 4" in text_of(page)
    assert names_in(page, section) == ["Under", "a", "b", "Under", "c"]


@pytest.mark.parametrize(
    "address",
    [
        "/compare/?scenario=burst&metric=exec",
        "/compare/?backend=a&cache=cold",
        "/tax/?profile=ours",
        "/tax/?backend=a",
    ],
)
def test_a_permanent_link_keeps_its_figures(client, address):
    NamedProfile.objects.create(name="Ours", slug="ours", turns=7, rollouts=4)
    make_run({"a": 100, "b": 200}, ["warm", "cold", "burst"], rounds=6)
    make_run({"b": 50}, ["warm"], rounds=6)
    page = client.get(address)
    make_run({"a": 900, "b": 1, "c": 2}, EVERY_CASE, rounds=2)
    again = client.get(link_of(page, "Permanent link"))
    assert (headline_of(again), rows_of(again, "")) == (headline_of(page), rows_of(page, ""))
    assert rows_of(client.get(link_of(again, "Show the latest")), "") != rows_of(page, "")


def test_tabs_and_links_keep_the_backends_run_cache_and_profile(client):
    NamedProfile.objects.create(name="Ours", slug="ours", turns=7)
    run = make_run({"a": 100, "b": 200}, EVERY_CASE, rounds=2)
    kept = {"run": [run.short_id], "backend": ["a"], "profile": ["ours"], "cache": ["cold"]}
    page = client.get("/compare/", kept | {"scenario": "episode"})
    assert "7 turns" in text_of(page, "tax")
    tax = client.get(link_of(page, "Use your own numbers"))
    assert "7 turns" in text_of(tax) and "100% cold starts" in text_of(tax)
    for url in (
        link_of(page, "burst"),
        link_of(page, "startup"),
        header_link(page, "Calculator"),
        header_link(page, "Compare"),
        header_link(tax, "Compare"),
        link_of(tax, "burst (4 at once)"),
    ):
        assert query_of(url).items() >= kept.items()
    assert query_of(link_of(tax, "lifecycle"))["scenario"] == ["cold"]
    assert "no result" not in text_of(client.get(link_of(page, "state")))


def test_the_files_hold_the_boards_rows_and_not_those_that_were_replaced(client):
    old = make_run({"a": 1, "b": 2}, rounds=1)
    new = make_run({"b": 3}, ["warm"], rounds=1)
    content = client.get(link_of(client.get("/"), "Samples CSV")).getvalue().decode("utf-8-sig")
    held = {(row["run"][:8], row["backend"], row["scenario"]) for row in csv.DictReader(io.StringIO(content))}
    assert held == {
        (old.short_id, "a", "warm"),
        (old.short_id, "a", "cold"),
        (old.short_id, "b", "cold"),
        (new.short_id, "b", "warm"),
    }
    assert client.get("/export/samples.csv?series=1.x").status_code == 400
