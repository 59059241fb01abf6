"""Each CSV link on a run's, a series' and a backend's page gives the rows of the section that it is in."""

import pytest
from bs4 import BeautifulSoup

from measurements import units
from measurements.samples import Case
from tests.support.capacity import store_search
from tests.support.csv_files import rows_of
from tests.support.factories import Fake, make_run, samples_of, store_series
from tests.support.reading import link_of

pytestmark = pytest.mark.django_db


def download(client, page, text):
    return rows_of(client.get(link_of(page, text)).getvalue())


def table_rows(page, selector):
    rows = BeautifulSoup(page.text, "html.parser").select(f"{selector} tbody tr")
    return [[" ".join(cell.text.split()) for cell in row.select("th, td")] for row in rows]


def median_of(row):
    return units.duration(float(row["median_ms"]))


def medians_shown(page):
    links = BeautifulSoup(page.text, "html.parser").select(".case table.figures td:has(small) a")
    return sorted(link.text for link in links)


def test_a_scenarios_csv_has_its_medians_and_no_others(client):
    run = make_run(["process", "eager"], ["warm", "cold"], rounds=6)
    page = client.get(f"/runs/{run.pk}/?scenario=cold")
    unsupported, *measured = download(client, page, "These medians (CSV)")
    assert (unsupported["backend"], unsupported["not_supported"]) == ("process", "it has no image")
    assert sorted(map(median_of, measured)) == medians_shown(page)
    samples = download(client, page, "Their raw samples (CSV)")
    assert {(row["backend"], row["scenario"]) for row in samples} == {("eager", "cold")}


def test_a_searchs_csv_has_only_the_windows_whose_medians_are_shown(client):
    page = client.get(f"/runs/{store_search('a', holds=2, up_to=4).pk}/")
    assert {row["concurrency"] for row in download(client, page, "These medians (CSV)")} == {"2", "3"}


def test_a_series_csv_has_every_row_of_its_summary_and_no_other_variant(client):
    run = make_run({})
    samples = [*samples_of([1, 2, 3]), *samples_of([4, 5, 6], "teardown")]
    series = store_series(run, "a", Case("warm"), samples, unsupported_metrics={"fork": "it cannot"})
    store_series(run, "a", Case("warm", label="other"), samples_of([9]))
    page = client.get(f"/runs/{run.pk}/series/{series.pk}/?metric=teardown")
    summary = [[row["metric"], median_of(row)] for row in download(client, page, "This table (CSV)")]
    assert summary == [row[:2] for row in table_rows(page, "#summary")]
    assert summary == [["startup", "2.00 ms"], ["teardown", "5.00 ms"]]
    samples = download(client, page, "All teardown samples (CSV)")
    assert [row["duration_ms"] for row in samples] == ["4", "5", "6"]


def test_a_historys_csv_has_its_rows_and_verdicts_for_an_episodes_total(client):
    for fake in (Fake(100), Fake(problem="no engine"), Fake(50)):
        make_run({"a": fake}, ["warm", "episode"], rounds=6)
    page = client.get("/backends/a/?case=episode&metric=total")
    rows, shown = download(client, page, "This table (CSV)"), table_rows(page, "[aria-label=History]")
    assert [(row["case"], row["metric"]) for row in rows] == [("episode", "total")] * len(shown)
    assert [median_of(rows[n]) for n in (0, 2)] == [shown[n][1] for n in (0, 2)]
    assert (rows[0]["verdict"], rows[0]["compared_with"]) == ("faster", rows[2]["run"])
    assert shown[0][4].startswith(f"faster {units.ratio(float(rows[0]['ratio']))}")
    assert "no engine" in rows[1]["no_result"]
    samples = download(client, page, "Its raw samples (CSV)")
    assert {(row["run"], row["scenario"]) for row in samples} == {(rows[n]["run"], "episode") for n in (0, 2)}


@pytest.mark.parametrize(
    ("address", "status"), [("b/history.csv", 404), ("a/history.csv?metric=x", 400), ("a/history.csv", 200)]
)
def test_a_history_that_does_not_exist_is_refused(client, address, status):
    make_run({"a": 1}, ["warm"], rounds=1)
    assert client.get(f"/export/backends/{address}").status_code == status
