import re
from dataclasses import replace
from uuid import uuid4

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from dashboard.pages.run_results import TIMELINE_TRIALS
from dashboard.presentation.timings.run_text import run_report
from measurements.models import Run, Series, StoredSample
from measurements.recorded.conditions import BackendFacts, Preparation
from measurements.samples import Case, Sample
from tests.support.factories import EVERY_CASE, Fake, make_run, samples_of, store_series
from tests.support.staff import staff_with
from workers.runs.backends import install_built_in_backends

pytestmark = pytest.mark.django_db

MARKUP = "<img src=x onerror=alert(1)>"
ASKED = {"backends": ["process"], "suite": "quick", "link": "1Gbit/s"}


def run_page(client, run, **query):
    return client.get(reverse("run", args=[run.pk]), query)


def series_url(series):
    return reverse("series", args=[series.participant.run_id, series.pk])


def test_the_list_is_paged_and_filtered(client):
    Run.objects.bulk_create(Run(status="finished") for _ in range(30))
    failed = Run.objects.create(status="failed")
    pages = [list(client.get("/runs/", {"page": number}).context["page"]) for number in (1, 2)]
    assert pages[0][0] == failed
    assert len({*pages[0], *pages[1]}) == 31
    assert list(client.get("/runs/?status=failed").context["page"]) == [failed]


def test_every_scenario_shows_its_cases_and_its_reasons(client):
    run = make_run(["process", "dsec-style"], EVERY_CASE, rounds=2)
    pages = {each: run_page(client, run, scenario=each) for each in {case.scenario for case in EVERY_CASE}}
    assert {table.case for page in pages.values() for table in page.context["tables"]} == set(EVERY_CASE)
    assert "not supported: it has no image" in pages["cold"].text
    assert "dsec-style: no support for fork: it cannot fork" in pages["state"].text


def test_a_backend_that_could_not_run_has_its_reason_and_remedy(client):
    run = make_run({"docker": Fake(problem="no engine answers")})
    run.participants.update(remedy="systemctl start docker")
    text = run_page(client, run).text
    assert "could not run: no engine answers" in text
    assert "systemctl start docker" in text


def test_failures_are_grouped_by_cause_across_backends_and_scenarios(client):
    run = make_run(
        {
            "a": Fake(failure_rate=0.1, error="sandbox 1a2b3c4d hung"),
            "b": Fake(failure_rate=0.2, error="sandbox 9f8e7d6c hung"),
            "c": Fake(failure_rate=1, error=MARKUP),
        }
    )
    page = run_page(client, run)
    assert [(cause.trials, len(cause.places)) for cause in page.context["causes"]] == [(40, 2), (12, 4)]
    assert MARKUP not in page.text
    assert "every trial failed: &lt;img" in page.text


@pytest.mark.parametrize(
    ("status", "words"),
    [("cancelled", "was cancelled"), ("interrupted", "was interrupted"), ("failed", "failed")],
)
def test_a_run_that_is_not_whole_says_so_wherever_its_figures_are(client, status, words):
    run = make_run(["eager"], ["warm"], rounds=2, status=status)
    url = series_url(Series.objects.get())
    for text in (run_page(client, run).text, client.get(url).text, client.get(f"{url}trials/0/").text):
        assert f"This run {words}" in text


def test_a_pruned_run_keeps_its_figures_and_offers_no_samples(client):
    run = make_run({}, pruned_at=timezone.now())
    url = series_url(store_series(run, "a", Case("warm"), samples_of([1, 2, 3, None])))
    StoredSample.objects.all().delete()
    for text in (run_page(client, run).text, client.get(url).text):
        assert "were pruned" in text
        assert "2.00 ms" in text
        assert "samples.csv" not in text
    assert "were pruned" in client.get(f"{url}trials/0/").text


@pytest.mark.parametrize("url", ["/", "/compare/"])
def test_a_page_stops_offering_samples_once_its_run_is_pruned(client, url):
    run = make_run(["eager"], ["warm"], rounds=1)
    assert "samples.csv?" in client.get(url).text
    run.pruned_at = timezone.now()
    run.save()
    text = client.get(url).text
    assert "summary.csv?" in text and "samples.csv?" not in text


def test_what_an_interrupted_prune_left_is_not_shown(client):
    run = make_run(["eager"], ["warm"], rounds=2, pruned_at=timezone.now())
    assert "Timeline" not in run_page(client, run).text
    assert "echo" not in client.get(f"{series_url(run.participants.get().series.get())}trials/0/").text


def test_images_whose_reward_depends_on_the_backend_come_first(client):
    run = make_run({"a": 10, "b": Fake(rewards={"y": 0.0})}, ["episode"], rounds=6, images=["x", "y", "z"])
    page = run_page(client, run)
    assert page.context["image_rows"][0][0].image == "y"
    assert "On 1 image " in page.text
    assert "prepared: 1.50 s" in page.text


def test_a_first_preparation_says_that_it_includes_the_backends_start(client):
    sizes = {"digest": "", "unpacked_bytes": 1, "seconds": 1, "bytes_fetched": 0}
    facts = BackendFacts(preparations=[Preparation(image=each, first=each == "x", **sizes) for each in "xy"])
    run = make_run({"a": Fake(facts=facts)}, ["warm"], rounds=2, images=["x", "y"])
    note = "includes starting the backend"
    assert run_page(client, run).text.count(note) == run_report(run).count(note) == 1


def test_a_large_run_is_drawn_from_few_samples_that_span_it(client):
    run = make_run({"a": Fake(failure_rate=0.001)}, ["warm"], rounds=1200)
    with CaptureQueriesContext(connection) as queries:
        started, failed = run_page(client, run).context["timeline"]["data"]
    assert TIMELINE_TRIALS / 2 < len(started["x"]) <= TIMELINE_TRIALS + 1
    assert max(started["x"]) > 30 * 1190
    assert failed["y"] == [30_000]
    ends, read = [query["sql"] for query in queries if "storedsample" in query["sql"]]
    assert ends.count("LIMIT 1)") == ends.count('FROM "measurements_storedsample"') == 2
    assert "LIMIT" in read


@pytest.mark.parametrize(("trials", "drawn"), [(20, 40), (TIMELINE_TRIALS, TIMELINE_TRIALS)])
def test_the_timeline_holds_trials_that_are_numbered_through_the_whole_run(client, trials, drawn):
    run, now = make_run({}), timezone.now()
    for name, first in (("a", 5000), ("b", 5000 + trials)):
        samples = [Sample(first + n, "startup", duration_ms=1, started_at=now) for n in range(trials)]
        store_series(run, name, Case("warm"), samples)
    assert [len(each["x"]) for each in run_page(client, run).context["timeline"]["data"]] == [drawn / 2] * 2


@pytest.mark.parametrize("samples_a_trial", [1, 7])
def test_paging_through_a_series_shows_each_sample_once_in_both_directions(client, samples_a_trial):
    samples = [Sample(3 * (n // samples_a_trial), "exec", duration_ms=n) for n in range(280)]
    url = series_url(store_series(make_run({}), "a", Case("warm"), samples))
    pages = [client.get(url).context]
    while (start := pages[-1]["next_start"]) is not None:
        pages.append(client.get(url, {"start": start}).context)
    assert [row.duration_ms for page in pages for row in page["samples"]] == list(range(280))
    assert client.get(url, {"start": pages[-1]["previous_start"]}).context["samples"] == pages[-2]["samples"]


def test_a_trial_too_long_for_the_list_is_whole_on_its_own_pages(client):
    samples = [Sample(0, "step", duration_ms=n) for n in range(150)]
    url = series_url(store_series(make_run({}), "a", Case("episode"), samples))
    assert "more samples than fit" in client.get(url).text
    assert len(client.get(f"{url}trials/0/?page=2").context["page"]) == 50


def test_a_trial_shows_its_commands_and_output_as_text(client):
    sample = replace(samples_of([1])[0], command="echo '<b>'", output=MARKUP)
    text = client.get(series_url(store_series(make_run({}), "a", Case("warm"), [sample])) + "trials/0/").text
    assert "echo &#x27;&lt;b&gt;&#x27;" in text
    assert "&lt;img src=x" in text


@pytest.mark.parametrize("value", ["x", "-1", "9" * 30, "1e9999", "\x00", MARKUP])
def test_a_bad_value_in_a_url_gets_a_message(client, value):
    run = make_run(["eager"], ["warm"], rounds=2)
    series = series_url(Series.objects.get())
    fields = {
        "/runs/": ["page", "status", "origin"],
        f"/runs/{run.pk}/": ["scenario"],
        series: ["metric", "start"],
        f"{series}trials/0/": ["page"],
        "/backends/": ["page"],
        "/backends/eager/": ["page", "case", "metric"],
    }
    for url, names in fields.items():
        for name in names:
            response = client.get(url, {name: value})
            assert response.status_code == 200
            assert re.search("errorlist|notice error", response.text), (url, name)
            assert MARKUP not in response.text


def test_what_does_not_exist_is_not_found(client):
    run, other = make_run(["eager"], ["warm"], rounds=2), make_run({})
    series = Series.objects.get()
    for url in (
        f"/runs/{uuid4()}/",
        f"/runs/{other.pk}/series/{series.pk}/",
        f"/runs/{run.pk}/series/{'9' * 30}/",
        f"{series_url(series)}trials/2/",
        f"{series_url(series)}trials/{'9' * 30}/",
    ):
        assert client.get(url).status_code == 404, url


def test_progress_is_polled_only_while_a_run_lasts(client):
    run = Run.objects.create(status="running", activity="warm", rounds_done=3, rounds_planned=8)
    assert "hx-get" in run_page(client, run).text
    assert "3 of 8 rounds" in client.get(f"/runs/{run.pk}/progress/").text
    Run.objects.update(status="finished")
    assert client.get(f"/runs/{run.pk}/progress/").headers["HX-Refresh"] == "true"
    assert "hx-get" not in run_page(client, run).text


def test_starting_and_cancelling_each_need_their_own_permission(client):
    install_built_in_backends()
    assert client.post("/runs/new/", ASKED).url.startswith("/admin/login/")
    client.force_login(staff_with("change_run"))
    assert client.post("/runs/new/", ASKED).status_code == 403
    assert not Run.objects.exists()

    client.force_login(staff_with("add_run"))
    cancel = client.post("/runs/new/", ASKED).url + "cancel/"
    assert client.post(cancel).status_code == 403
    client.force_login(staff_with("change_run"))
    assert client.get(cancel).status_code == 405
    assert Run.objects.get().status == "queued"
    client.post(cancel)
    assert Run.objects.get().status == "cancelled"


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("backends", []),
        ("backends", ["unknown"]),
        ("suite", "workers/probes/suites/shipped/quick.toml"),
        ("scenarios", ["tepid"]),
        ("trials", "0"),
        ("image", "two words"),
        ("link", "100MB/s"),
        ("host", "nowhere"),
    ],
)
def test_a_bad_request_is_refused_beside_its_field(admin_client, field, value):
    install_built_in_backends()
    assert list(admin_client.post("/runs/new/", ASKED | {field: value}).context["form"].errors) == [field]
    assert not Run.objects.exists()
