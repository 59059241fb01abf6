"""Every interface gives one answer, or one refusal. The figures are read from what each puts out."""

import random
import re

import pytest
from bs4 import BeautifulSoup

from measurements import units
from measurements.errors import InputError
from measurements.samples import CASE_FIELDS
from tests.answers.boards import BAD, make_board, make_question, spoiled
from tests.support.factories import make_run
from tests.support.reading import csv_rows, link_of, text_of

pytestmark = pytest.mark.django_db

BOARDS, QUESTIONS = 7, 4
FIGURES = ("overhead", "gpu_hours_a_day", "saved_a_day", "saved_a_day_low", "sandboxes_saved", "group")
NAMED = re.compile(r"^(?:--)?[a-z_-]+ (?=must|is one of|requires)|(?<=requires) .*")


class Interfaces:
    def __init__(self, command, client, folder):
        self.command, self.client, self.file = command, client, folder / "report.html"

    def run(self, name, asked, *more):
        words = [f"--{key.replace('_', '-')}={value}" for key, value in asked.items() if key != "backend"]
        return self.command(name, *asked.get("backend", ()), *words, *more)

    def tax(self, asked):
        return self.run("tax", asked, "--json")

    def report(self, asked):
        printed = self.run("report", asked, "--output", self.file)
        return printed, BeautifulSoup(self.file.read_text(), "html.parser").main

    def page(self, path, asked=None):
        return BeautifulSoup(self.client.get(path, asked, follow=True).text, "html.parser").main


@pytest.fixture
def ask(command, client, tmp_path):
    return Interfaces(command, client, tmp_path)


@pytest.mark.parametrize("seed", range(BOARDS))
def test_every_interface_gives_one_answer_or_one_refusal(ask, seed):
    chance = random.Random(seed)
    runs = make_board(chance)
    questions = [make_question(chance, runs) for _ in range(QUESTIONS)]
    answered = [check(ask, asked) for asked in questions]
    assert any(answered)
    for fault in BAD[seed % BOARDS :: BOARDS]:
        assert not check(ask, spoiled(questions[answered.index(True)], fault))


@pytest.mark.parametrize("chosen", [{}, {"cache": "cold"}, {"scenario": "burst"}, {"scenario": "quota"}])
def test_timings_are_of_one_case_with_one_median_in_every_interface(ask, chosen):
    make_run(["a", "b"], ["warm", "cold", "burst", "quota"], rounds=6)
    asked = chosen | {"metric": "exec"}
    printed = ask.run("compare", asked, "a", "b", "--json")
    served, page = ask.client.get("/api/v1/board", asked).json(), ask.client.get("/compare/", asked)
    case = {name: printed[name] for name in CASE_FIELDS}
    assert served["case"] == case
    median = printed["a"]["median_ms"]
    assert served["results"][0]["summary"]["metrics"]["exec"]["median"] == median
    assert units.duration(median) in text_of(page)
    of_a = case | {"backend": "a", "metric": "exec"}
    rows = csv_rows(ask.client.get(link_of(page, "Summary CSV")))
    (row,) = (row for row in rows if all(row[name] == str(value) for name, value in of_a.items()))
    assert float(row["median_ms"]) == pytest.approx(median)


def check(ask, asked):
    try:
        printed = ask.tax(asked)
    except InputError as refusal:
        assert_all_refuse(ask, asked, refusal)
        return False
    assert ask.tax(asked | ({"board": printed["board"]} if printed["board"] else {})) == printed
    assert_files_agree(ask, asked, printed)
    assert_calculator_and_reports_agree(ask, asked, printed)
    assert_front_and_compare_agree(ask, asked, printed)
    return True


def assert_all_refuse(ask, asked, refusal):
    with pytest.raises(InputError) as same:
        ask.report(asked)
    assert str(same.value) == str(refusal)
    served, file = (ask.client.get(path, asked) for path in ("/api/v1/tax", "/export/tax.csv"))
    assert (served.status_code, file.status_code) == (422, 400), asked
    assert served.json()["detail"] == file.text.strip()
    # Each interface spells the field's name in its own way.
    cause = NAMED.sub("", str(refusal))
    assert NAMED.sub("", file.text.strip()) == cause
    # The compare page's case is that of its timings.
    for path in ("/", "/tax/", "/report/", *["/compare/"] * asked.keys().isdisjoint(CASE_FIELDS)):
        page = ask.page(path, asked)
        assert cause[:100].lower() in text(page).lower(), (path, asked)
        assert not page.select(".figure")


def assert_files_agree(ask, asked, printed):
    served = ask.client.get("/api/v1/tax", asked).json()
    rows = {row["backend"]: row for row in csv_rows(ask.client.get("/export/tax.csv", asked))}
    assert served["case"] == {name: printed[name] for name in CASE_FIELDS}
    assert all(served[name] == printed[name] for name in ("current", "profile", "board", "notes"))
    assert len(rows) == len(printed["backends"])
    for ours, theirs in zip(printed["backends"], served["backends"], strict=True):
        row, tax = rows[ours["backend"]], theirs["tax"] or {}
        assert (row["scenario"], row["current"]) == (printed["scenario"], printed["current"] or "")
        assert row["marks"] == "; ".join(ours["marks"]) == "; ".join(theirs["marks"])
        for name in ("tax", "low", "high", *FIGURES):
            assert ours[name] == (theirs[name] if name in FIGURES else tax.get(name)), name
            assert ours[name] == (pytest.approx(float(row[name])) if row[name] else None), name


def assert_calculator_and_reports_agree(ask, asked, printed):
    calculator, (said, report) = ask.page("/tax/", asked), ask.report(asked)
    assert text(ask.page("/report/", asked)) == text(report)
    for page in (calculator, report):
        (bars,) = columns_of(page).values()
        assert_shows(bars, printed)
    advice = text(report.h1)
    assert advice in " ".join(said.split())
    if printed["current"]:
        assert printed["current"] in advice
        assert advice == text(calculator.select_one("#recommendation strong"))
    savings = text(calculator.select_one("#savings") or calculator)
    for row in printed["backends"]:
        for name in ("gpu_hours_a_day", "saved_a_day"):
            assert not row[name] or units.amount(row[name]) in savings
    assert "gpus" in asked or "GPU hours per day" not in text(calculator) + text(report)


def assert_front_and_compare_agree(ask, asked, printed):
    columns = columns_of(ask.page("/", asked))
    share = asked.get("cold_share", printed["profile"]["cold_share"])
    assert columns
    for heading, bars in columns.items():
        # A backend in use that lacks this half leaves its savings unanswered, but not its taxes.
        half = spoiled(asked, {"gpus": None, "price": None})
        half |= {"Warm": {"cold_share": 0}, "Cold": {"cold_share": 1}}.get(heading.split()[0], {})
        expected = printed if half.get("cold_share", share) == share else ask.tax(half)
        assert_shows(bars, expected)
        # The tabs under load have no tax.
        if asked.keys().isdisjoint(CASE_FIELDS) and expected["scenario"] != "burst":
            tab = {name: expected[name] for name in ("scenario", "cache")}
            assert_shows(shares_in(ask.page("/compare/", asked | tab).select_one("#tax table")), expected)


def assert_shows(bars, printed):
    expected = {row["backend"]: share_text(row) for row in printed["backends"] if row["tax"] is not None}
    assert expected.items() <= bars.items()


def share_text(row):
    return (units.least_share if row["at_least"] else units.share)(row["tax"])


def columns_of(page):
    """For each heading of the bars, each backend's tax."""
    table = page.select_one("table.bars")
    return {
        text(heading): shares_in(table, place) for place, heading in enumerate(table.thead.select("th")[1:])
    }


def shares_in(table, column=0):
    rows = [row for row in table.select("tbody tr") if row.td]
    figures = {text(row.th).split()[0]: row.select("td")[column].select_one(".figure") for row in rows}
    return {name: text(figure) for name, figure in figures.items() if figure}


def text(element):
    return " ".join(element.get_text().split())
