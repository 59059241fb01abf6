"""Choosing what to compare, following a run, and what a page may cost."""

import csv
import html
import io
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from measurements.models import Backend, Run, StoredSample
from measurements.recorded.isolation import Isolation
from measurements.samples import Case
from tests.support.factories import EVERY_CASE, Fake, make_run, samples_of, store_series
from tests.support.reading import headline_of, link_of, rows_of, text_of

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    ("query", "section", "cases"),
    [
        ("", "", {("warm", "warm", "1", ""), ("cold", "cold", "1", "")}),
        ("scenario=burst", "", {("burst", "warm", "16", "")}),
        ("scenario=burst", "load", {("burst", "warm", "4", ""), ("burst", "warm", "16", "")}),
        ("scenario=boot", "", {("boot", "warm", "1", "full"), ("boot", "warm", "1", "restore")}),
    ],
)
def test_the_files_hold_exactly_what_is_shown(client, query, section, cases):
    make_run({"a&b": 1}, ["warm"], rounds=1)
    run = make_run({"a&b": 1, "other": 2}, EVERY_CASE, rounds=1)
    page = client.get(f"/compare/?backend=a%26b&{query}")
    for link in ("Samples CSV", "Summary CSV"):
        content = client.get(link_of(page, link, section)).getvalue().decode("utf-8-sig")
        rows = list(csv.DictReader(io.StringIO(content)))
        assert {(row["run"], row["backend"]) for row in rows} == {(str(run.pk), "a&b")}
        assert {(row["scenario"], row["cache"], row["concurrency"], row["variant"]) for row in rows} == cases


def poll(client, page):
    return client.get(
        html.unescape(re.search('hx-get="([^"]*)"', page.text)[1]), headers={"HX-Request": "true"}
    )


def test_a_poll_redraws_only_when_what_is_shown_has_changed(client):
    run = make_run({}, status="running", rounds_planned=9)
    page = client.get("/compare/")
    assert headline_of(page) == "The first results are on their way"

    Run.objects.update(rounds_done=3)
    progress = poll(client, page)
    assert "3 of 9 rounds" in progress.text
    assert "<h1" not in progress.text

    store_series(run, "a", Case("warm"), samples_of([5]))
    page = poll(client, progress)
    assert page["HX-Retarget"] == "#view"
    assert "5.00 ms" in headline_of(page)
    assert "<h1" not in poll(client, page).text

    Run.objects.update(status="finished")
    assert "hx-get" not in poll(client, page).text


def test_a_finished_run_stays_in_view_while_the_next_one_lasts(client):
    make_run({"done": Fake(1, noise=0)}, ["warm"], rounds=2)
    make_run({"done": Fake(7, noise=0)}, ["warm"], rounds=2, status="running")
    page = client.get("/")
    assert "1.00 ms" in rows_of(page, "medians")[0]
    assert "7.00 ms" in rows_of(client.get(link_of(page, "Watch its results come in")), "medians")[0]


def test_a_cached_page_is_never_served_for_other_results(client):
    run = make_run({}, status="running")
    series = store_series(run, "a", Case("warm"), samples_of([5]))
    assert "5.00 ms" in rows_of(client.get("/"), "medians")[0]
    StoredSample.objects.create(series=series, trial=1, metric="startup", status="ok", duration_ms=7)
    series.refresh_summary()
    assert "6.00 ms" in rows_of(client.get("/"), "medians")[0]


def test_a_cached_page_follows_what_staff_say_of_a_backend(client):
    Backend.objects.create(name="a", driver="command")
    make_run({"a": 1}, ["warm"], rounds=1)
    assert "no isolation" not in text_of(client.get("/"), "tax")
    Backend.objects.update(isolation=Isolation.NONE)
    assert "no isolation" in text_of(client.get("/"), "tax")


def test_a_replay_alone_is_not_called_an_empty_run(client):
    store_series(make_run({}), "a", Case("rollouts", concurrency=4, replay_speed=1), samples_of([5]))
    assert headline_of(client.get("/")) == "Nothing has been measured yet"


@pytest.mark.parametrize("url", ["/", "/compare/?scenario=burst", "/tax/"])
def test_a_page_reads_no_samples_and_no_more_for_more_backends(client, url):
    counts = []
    for backends in (["a"], list("abcde")):
        make_run(backends, ["warm", "cold", "burst", "episode"], rounds=1)
        with CaptureQueriesContext(connection) as queries:
            assert client.get(url).status_code == 200
        assert not any(StoredSample._meta.db_table in query["sql"] for query in queries)
        counts.append(len(queries))
    assert counts[0] == counts[1]
