"""The pages, downloads and API of jobs, and who sees what."""

import csv
import io
import shutil
from itertools import chain
from pathlib import Path

import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from playwright.sync_api import expect

from dashboard.site.crawler import crawl
from measurements import units
from measurements.jobs.models import Job
from measurements.jobs.storing import audit_logs
from measurements.models import Token
from tests.support.browser import assert_usable, wait_for_charts
from tests.support.factories import make_run
from tests.support.logs import write_lost_trial, write_spans, write_trial
from tests.support.schedules import model_job
from tests.support.staff import sign_in_browser, staff_with
from tests.support.submitting import signed_in, with_token
from tests.support.training.log import Log

pytestmark = pytest.mark.django_db

TASK, COMMAND = "=<img src=x onerror=alert(1)>%{y}", "+cat secret-command <b>"


def write_job(folder, trials=3):
    for number in range(trials):
        turns = [(3, COMMAND, 1 + number)]
        write_trial(folder, f"t{number}", 5 * number, turns=turns, task_name=TASK if number else "plain")
    write_lost_trial(folder, "lost", 30)
    write_trial(folder, "secret-path").unlink()
    return folder


@pytest.fixture
def job(tmp_path):
    return audit_logs([write_job(tmp_path / "private-name")]).job


@pytest.fixture
def staff():
    return signed_in(User.objects.create_superuser("staff"))


def addresses(job):
    own = [f"/jobs/{job.pk}/", f"/jobs/{job.pk}/rollouts/{job.rollouts.order_by('started')[0].key}/"]
    own += [f"/jobs/{job.pk}/plan/{rest}" for rest in ("", "change/?set_timeout=1")]
    own += [f"/jobs/{job.pk}/?finding={number + 1}" for number in range(len(job.audit.findings))]
    own += [f"/export/jobs/{job.pk}/{name}.csv" for name in ("rollouts", "spans")]
    own += [f"/api/v1/jobs/{job.pk}", f"/api/v1/jobs/{job.pk}/rollouts"]
    others = ["/jobs/", f"/jobs/compare/?before={job.pk}&after={job.pk}", "/api/v1/jobs"]
    return own, [
        *others,
        *(
            f"{page}?job={job.pk}{assumed}"
            for page in ("/", "/tax/", "/report/", "/export/tax.csv", "/api/v1/tax")
            for assumed in ("", "&spread=0")
        ),
    ]


def text_of(response):
    return b"".join(response).decode()


def test_only_staff_reach_an_unpublished_job(job, staff):
    make_run(["docker"], ["warm"], rounds=6)
    own, others = addresses(job)
    staff.get(f"/tax/?job={job.pk}&spread=0")  # so that whatever is cached was cached for staff
    staff.get(f"/report/?job={job.pk}")
    for outsider in (Client(), with_token(), signed_in(staff_with("change_claim"))):
        assert {outsider.get(address).status_code for address in own} <= {401, 404}
        for address in others:
            text = text_of(outsider.get(address))
            assert "private-name" not in text, address
            assert "1 turn of 3 s" not in text, address
            assert not outsider.get(address).headers.get("Location", "").startswith("/jobs/"), address
    assert not [each.url for each in crawl(5) if str(job.pk) in each.url]
    assert "1 turn of 3 s" in text_of(staff.get(f"/tax/?job={job.pk}&spread=0"))
    assert "secret-command" in text_of(staff.get(own[0]))


def test_a_published_job_still_hides_its_commands_and_paths(job, staff):
    make_run(["docker"], ["warm"], rounds=6)
    staff.post(f"/jobs/{job.pk}/publish/", {"published": "yes"})
    for address in chain(*addresses(job)):
        response = with_token().get(address, follow=True)
        assert response.status_code == 200, address
        assert "secret-" not in text_of(response), address
    copied = {each.url: b"".join(each.chunks) for each in crawl(5) if "/jobs/" in each.url}
    assert f"/jobs/{job.pk}/" in copied
    assert b"secret-" not in b"".join(copied.values())
    staff.post(f"/jobs/{job.pk}/publish/", {"published": "no"})
    assert Client().get(f"/jobs/{job.pk}/").status_code == 404


def test_a_token_reads_its_own_uploads_and_others_only_if_allowed(job, tmp_path):
    lab, log = (
        with_token(),
        write_spans(tmp_path / "log", "a,exec,0,2,ls", header="rollout,phase,start,end,command"),
    )

    def upload(client):
        return client.post("/api/v1/jobs?file=../run.csv", log.read_bytes(), "application/octet-stream")

    first = upload(lab)
    assert (first.status_code, upload(lab).status_code, upload(with_token()).status_code) == (201, 200, 201)
    assert [each["job"] for each in lab.get("/api/v1/jobs").json()["items"]] == [first.json()["job"]]
    [rollout] = lab.get(f"/api/v1/jobs/{first.json()['job']}/rollouts").json()["items"]
    assert rollout["spans"] == [
        {"phase": "exec", "seconds": 2, "command": "ls", "exit_code": None, "timed_out": False}
    ]
    trusted = Client(headers={"Authorization": f"Bearer {Token(holder='Us', reads_jobs=True).issue()}"})
    assert trusted.get(f"/api/v1/jobs/{job.pk}").json()["commands"][0]["command"] == COMMAND


def test_downloads_keep_text_as_text_and_the_spans_audit_alike(job, staff, tmp_path):
    rollouts, spans = (
        text_of(staff.get(f"/export/jobs/{job.pk}/{name}.csv")) for name in ("rollouts", "spans")
    )
    rows = list(csv.DictReader(io.StringIO(rollouts)))
    assert [(row["task"], row["exec"], row["lost"]) for row in rows[1:]] == [
        *((f"'{TASK}", "2", "false"), (f"'{TASK}", "3", "false"), ("lost", "", "true"))
    ]
    assert f"'{COMMAND}" in spans
    (tmp_path / "again.csv").write_text(spans)
    again = audit_logs([tmp_path / "again.csv"]).job.audit
    assert (again.seconds, again.tax, again.lost) == (pytest.approx(job.audit.seconds), job.audit.tax, 1)
    assert (again.commands, again.tasks) == (job.audit.commands, job.audit.tasks)


def test_a_wrong_upload_is_explained(staff, tmp_path):
    refused = staff.post("/jobs/upload/", {"file": SimpleUploadedFile("notes.txt", b"hello")})
    assert refused.context["upload"].errors["file"][0].startswith("notes.txt: envtax does not know")
    assert staff.post("/jobs/upload/", CONTENT_LENGTH=str(10**9)).status_code == 413
    with write_trial(tmp_path, "a").open("rb") as log:
        assert "Audit it on the Jobs page" in staff.post("/import/", {"file": log}).text


def test_the_page_that_compares_two_jobs_opens_with_their_steps(staff, tmp_path):
    before, after = (
        audit_logs([Log().write(model_job(groups=4, hanging=0, slots=slots).loop, tmp_path / f"{slots}")]).job
        for slots in (8, 2)
    )
    headline = staff.get(f"/jobs/compare/?before={before.pk}&after={after.pk}").context["headline"]
    assert headline.startswith("Steps took")
    assert "slots went from 8 to 2" in headline
    assert units.period(after.audit.clock.step_seconds) in staff.get("/jobs/").text


def test_from_an_upload_to_a_deletion_in_a_browser(page, live_server, tmp_path):
    make_run(["docker"], ["warm"], rounds=6)
    sign_in_browser(page, live_server, User.objects.create_superuser("staff"))
    page.goto(f"{live_server.url}/jobs/")
    page.get_by_role("button", name="Add and publish the example job").click()
    page.goto(f"{live_server.url}/jobs/")
    page.get_by_label("Log", exact=True).set_input_files(
        shutil.make_archive(tmp_path / "night", "zip", write_job(tmp_path / "job", trials=45))
    )
    page.get_by_role("button", name="Audit").click()
    job_url = page.url
    assert_usable(page)
    assert page.locator(".chart").first.locator(".ytick").count() == 40
    assert page.locator("img").count() == 0
    page.get_by_text("The slowest work").click()
    assert TASK in page.locator("main").inner_text()

    page.get_by_role("link", name="Time in the environment").click()
    page.get_by_text("Table of these rollouts").click()
    page.get_by_role("link", name="t44", exact=True).click()
    assert COMMAND in page.locator("table").inner_text()
    assert_usable(page)

    page.goto(f"{live_server.url}/jobs/")
    assert_usable(page)
    page.get_by_label("Before").select_option(index=1)
    page.get_by_label("After").select_option(index=2)
    page.get_by_role("button", name="Compare").click()
    wait_for_charts(page)
    assert_usable(page)

    page.goto(job_url)
    page.get_by_role("link", name="Delete").click()
    page.get_by_role("button", name="Delete this job").click()
    assert [each.is_example for each in Job.objects.all()] == [True]


def test_namesakes_a_refused_upload_and_publishing_in_a_browser(page, live_server, tmp_path):
    make_run(["docker"], ["warm"], rounds=6)
    jobs = [audit_logs([write_spans(tmp_path / "output", f"a,model,0,{end}")]).job for end in range(1, 26)]
    names = [f"output ({job.short_id})" for job in reversed(jobs)]
    sign_in_browser(page, live_server, User.objects.create_superuser("staff"))
    page.goto(f"{live_server.url}/tax/")
    assert page.get_by_role("button", name="output").all_inner_texts() == names[:4]
    page.goto(f"{live_server.url}/jobs/")
    assert page.get_by_role("link", name="output").all_inner_texts() == names

    page.get_by_label("Log", exact=True).set_input_files(write_spans(tmp_path / "bad.csv", "a,exec,5,1"))
    page.get_by_role("button", name="Audit").click()
    expect(page.get_by_text("is before start")).to_be_in_viewport(ratio=1)

    page.get_by_role("link", name=names[0]).click()
    button = page.get_by_role("button", name="Publish")
    for place in ("list of jobs", "calculator", "reports", "claims", "API", "static site"):
        assert place in button.inner_text()
    button.click()
    assert list(Job.objects.published()) == jobs[-1:]


def test_the_page_reports_attempts_that_were_retried(staff):
    job = audit_logs([Path(__file__).with_name("failing") / "harbor/retry"]).job
    assert "7 attempts failed and were retried" in staff.get(f"/jobs/{job.pk}/").text


def test_rollouts_that_are_weeks_apart_can_still_be_seen(staff, tmp_path):
    job = audit_logs([write_spans(tmp_path / "log", "a,exec,0,5", "b,exec,3000000,3000005")]).job
    shown = staff.get(f"/jobs/{job.pk}/").context
    assert shown["rollouts"].chart["data"][0]["base"] == [0, 0]
    assert sum(shown["in_flight"]["data"][0]["y"]) == 2


def test_a_job_leads_on_to_its_plan_and_the_report(job, staff):
    make_run(["docker"], ["warm"], rounds=6)
    for page in ("/jobs/", f"/jobs/{job.pk}/"):
        for onward in (f"/jobs/{job.pk}/plan/", f"/report/?job={job.pk}"):
            assert f'href="{onward}"' in staff.get(page).text
            assert job.name in staff.get(onward).text
