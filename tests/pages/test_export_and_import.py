import gzip
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from playwright.sync_api import expect

from dashboard.pages.imports import MAX_UPLOAD_BYTES
from measurements.models import Run
from tests.support.archives import zip_of
from tests.support.browser import assert_usable
from tests.support.csv_files import exported, rows_of
from tests.support.factories import make_run

pytestmark = pytest.mark.django_db

PLAIN = b"backend,metric,duration_ms\na,startup,1.5\n"


@pytest.mark.parametrize("name", ["samples", "summary"])
def test_a_download_is_streamed_and_marked_as_utf8(client, name):
    make_run(["沙箱"], rounds=1)

    response = client.get(f"/export/{name}.csv")

    assert response.streaming
    assert response["Content-Disposition"] == f'attachment; filename="envtax-{name}.csv"'
    assert response.getvalue() == b"\xef\xbb\xbf" + exported(summary=name == "summary")


def test_filters_repeat_and_blank_ones_are_ignored(client):
    run = make_run(rounds=1)
    make_run(rounds=1)

    response = client.get(f"/export/samples.csv?run={run.short_id}&backend=eager&backend=docker&cache=")

    found = {(row["run"], row["backend"]) for row in rows_of(response.getvalue())}
    assert found == {(str(run.id), "eager"), (str(run.id), "docker")}


@pytest.mark.parametrize("name", ["run", "backend", "scenario", "cache", "concurrency", "variant", "metric"])
@pytest.mark.parametrize("value", ["<b>", "\0", "9" * 30])
def test_a_bad_filter_is_named(client, name, value):
    response = client.get("/export/samples.csv", {name: value})

    assert (response.status_code, response["Content-Type"]) == (400, "text/plain; charset=utf-8")
    assert name in response.text


def post(client, content=PLAIN, **more):
    return client.post("/import/", {"file": SimpleUploadedFile("<b>.csv", content)}, **more)


def test_only_staff_import_and_only_from_our_form(client, django_user_model, admin_user):
    assert "/login/" in post(client).url
    client.force_login(django_user_model.objects.create_user("visitor"))
    assert "/login/" in post(client).url
    forged = Client(enforce_csrf_checks=True)
    forged.force_login(admin_user)
    assert post(forged).status_code == 403
    assert not Run.objects.exists()


def test_a_file_sent_twice_leads_to_one_run(admin_client):
    first, second = post(admin_client), post(admin_client)

    assert first.url == second.url == f"/runs/{Run.objects.get().id}/"


def test_a_file_too_large_to_keep_in_memory_is_read(admin_client, settings):
    settings.FILE_UPLOAD_MAX_MEMORY_SIZE = 1

    assert post(admin_client).url == f"/runs/{Run.objects.get().id}/"


def test_a_refusal_is_shown_as_text_and_stores_nothing(admin_client):
    response = post(admin_client, PLAIN + b"a,<i>,1\n")

    assert "&lt;b&gt;.csv: line 3: unknown metric &#x27;&lt;i&gt;&#x27;" in response.text
    assert not Run.objects.exists()


def test_an_upload_past_the_limit_is_refused_unread(admin_client):
    response = post(admin_client, CONTENT_LENGTH=str(MAX_UPLOAD_BYTES + 1))

    assert response.status_code == 413
    assert "limit of 25 MB" in response.text


@pytest.fixture
def import_page(page, live_server, admin_client):
    session = admin_client.cookies["sessionid"].value
    page.context.add_cookies([{"name": "sessionid", "value": session, "url": live_server.url}])
    page.goto(f"{live_server.url}/import/")
    return page


def send(page, content):
    page.get_by_label("File").set_input_files(
        {"name": "results", "mimeType": "text/plain", "buffer": content}
    )
    page.get_by_role("button", name="Import").click()


def computesdk(**result):
    return json.dumps({"results": [{"provider": "p", **result}]}).encode()


@pytest.mark.django_db(transaction=True)
def test_the_browser_shows_the_true_cause_of_a_refusal(import_page):
    for content, cause in [
        (gzip.compress(PLAIN), "compressed with gzip"),
        (zip_of({"a.csv": PLAIN}), "a zip archive"),
        (computesdk(mode="browser", iterations=[{"totalMs": 9}]), "envtax reads only sandbox results"),
        (b"backend,metric,duration_ms,error\na,startup,412,5\n", "line 2: '412,5' could be one number"),
    ]:
        send(import_page, content)
        expect(import_page.locator("form.panel")).to_contain_text(cause)
    assert not Run.objects.exists()


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    ("content", "trials", "failed"),
    [
        (b"backend,metric,duration_ms,error\n" + b"a,startup,1,NA\n" * 6 + b"a,startup,,boom\n", 7, 1),
        (b"backend,metric,duration_ms,success\n" + b"a,startup,1,True\na,startup,1,False\n" * 3, 6, 3),
        (computesdk(skipped=True, iterations=[{"ttiMs": 0, "error": "quota"}] * 100), 100, 100),
    ],
    ids=["NA", "success", "skipped"],
)
def test_an_imported_run_shows_its_true_failures(import_page, content, trials, failed):
    send(import_page, content)

    import_page.get_by_text("The file was imported.").wait_for()
    results = import_page.get_by_role("table").filter(
        has=import_page.get_by_text("failed trials", exact=True)
    )
    assert results.get_by_role("cell").last.get_by_role("link").inner_text() == f"{failed} of {trials}"


@pytest.mark.django_db(transaction=True)
def test_staff_import_hyperfine_in_the_browser(import_page, live_server):
    page = import_page
    assert_usable(page)

    page.get_by_label("Metric").select_option("startup")
    page.get_by_label("Backend names").fill("in-house\n")
    send(page, b'{"results": [{"command": "run --key secret", "times": [0.25]}]}')

    page.get_by_text("The file was imported.").wait_for()
    [row] = rows_of(page.request.get(f"{live_server.url}/export/summary.csv").body())
    assert (row["backend"], row["origin"], row["median_ms"]) == ("in-house", "imported", "250")
