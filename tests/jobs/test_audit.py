"""`envtax audit`: its figures, its findings, and auditing again."""

import shutil

import pytest
from django.apps import apps

from measurements.errors import InputError
from measurements.jobs.models import Job, StoredRollout
from tests.support.factories import make_run
from tests.support.logs import PRIVATE, write_lost_trial, write_spans, write_trial

pytestmark = pytest.mark.django_db


@pytest.fixture
def audit(command):
    return lambda *arguments: command("audit", *arguments, "--json")


def findings(audited):
    return {each["kind"]: each for each in reversed(audited["findings"])}


def test_the_tax_of_the_job_and_of_each_backend(tmp_path, audit):
    write_trial(tmp_path, "a")
    write_trial(tmp_path, "b", startup=22, backend="daytona")
    write_trial(tmp_path, "c", finished_at=None)
    audited = audit(tmp_path)
    assert (audited["rollouts"], audited["total_seconds"], audited["seconds"]["startup"]) == (3, 60, 26)
    assert (audited["tax"], audited["tax_high"], audited["low"]) == (40 / 60, 44 / 60, None)
    assert sum(audited["shares"].values()) == pytest.approx(1)
    by_backend = [(each["backend"], each["rollouts"], each["tax"]) for each in audited["backends"]]
    assert by_backend == [("docker", 2, 0.5), ("daytona", 1, 0.75)]


def test_a_job_with_no_total_has_no_tax_and_says_what_is_missing(tmp_path, audit, command):
    write_trial(tmp_path, "a", finished_at=None, agent_result=None)
    assert (audit(tmp_path)["tax"], audit(tmp_path)["tax_high"]) == (None, None)
    printed = command("audit", tmp_path)
    assert "The tax cannot be calculated" in printed
    assert "does not record model time. Have the agent list" in printed


def test_with_iterations_only_the_slowest_rollout_holds_the_step_up(tmp_path, audit):
    rows = []
    for step, at in enumerate((0, 32, 64)):
        # The slowest takes 12 s. With a free environment the other would, at 9 s. Training takes 20 s.
        for name, startup, model in (("a", 6, 6), ("b", 1, 9)):
            rows += [f"{name},startup,{at},{at + startup},{step}"]
            rows += [f"{name},model,{at + startup},{at + startup + model},{step}"]
    audited = audit(write_spans(tmp_path / "log.csv", *rows, header="rollout,phase,start,end,iteration"))
    assert (audited["rollouts"], audited["tax"]) == (6, pytest.approx(3 / 32))
    assert audited["profile"] | {"spread": 0} == {
        **{"turns": 1, "model_seconds": 7.5, "spread": 0, "train_seconds": 20, "rollouts": 2}
    }


def test_findings_come_in_order_of_the_time_lost(tmp_path, audit):
    for number in range(8):
        turns = [(3, "pytest", 5 + number), (3, "ls", 0.1)]
        name, verify = ("slow__0", 100) if number == 7 else (f"task{number}__0", 2 + number / 4)
        write_trial(
            tmp_path, name, 200 * number, startup=1 + number / 5, turns=turns, verify=verify, teardown=11
        )
    write_lost_trial(tmp_path, "task0__1", 2000)
    audited = audit(tmp_path)
    assert audited["low"] < audited["tax"] < audited["high"]
    found = findings(audited)
    assert [each["seconds"] for each in audited["findings"]] == sorted(
        (each["seconds"] for each in audited["findings"]), reverse=True
    )
    assert (found["lost"]["seconds"], found["constant"]["seconds"], found["command"]["seconds"]) == (
        600,
        88,
        68,
    )
    assert "1 of 9 rollouts was lost" in found["lost"]["text"]
    assert "1 of them got no reward" in found["lost"]["text"]
    assert found["constant"]["text"].startswith("Teardown nearly always takes 11.0 s. Docker waits")
    assert found["task"]["text"].startswith("The task slow spends")
    assert (found["command"]["command"], "crowding" in found) == ("pytest", False)


@pytest.mark.parametrize("is_slowed", [True, False])
def test_starts_that_slow_as_concurrency_rises(tmp_path, audit, is_slowed):
    rows = []
    for wave, at_once in enumerate([1] * 8 + [4, 4, 12]):
        for place in range(at_once):
            at = 100 * wave + place / 100
            ready = at + (1 + is_slowed * at_once) * (1 + (wave + place) % 5 / 10)
            rows += [f"{wave}-{place},startup,{at},{ready}", f"{wave}-{place},model,{ready},{ready + 30}"]
    audited = audit(write_spans(tmp_path / "log.csv", *rows))
    assert (audited["concurrency"], "crowding" in findings(audited)) == (12, is_slowed)


def test_auditing_again_adds_the_new_rollouts_and_doubles_none(tmp_path, audit):
    job = tmp_path / "job"
    write_trial(job, "a")
    write_trial(job, "b").unlink()
    first = audit(job, "--name", "Last night")
    assert (first["rollouts"], first["skipped_count"]) == (1, 1)
    write_trial(job, "b")
    second = audit(job, job / "a")
    assert (second["job"], second["name"], second["rollouts"], second["skipped"]) == (
        first["job"],
        "Last night",
        2,
        [],
    )
    shutil.rmtree(job / "a")
    write_trial(job, "c")
    third = audit(shutil.make_archive(job, "zip", job))
    assert (third["job"], third["rollouts"], third["total_seconds"]) == (first["job"], 3, 60)


def test_a_csv_that_grew_is_the_same_job_and_one_that_changed_is_another(tmp_path, audit):
    path = tmp_path / "spans.csv"
    first = audit(write_spans(path, "1,startup,0,2"))
    grown = audit(write_spans(path, "1,startup,0,2", "1,exec,2,5", "2,startup,1,3"))
    assert (grown["job"], grown["rollouts"], grown["total_seconds"]) == (first["job"], 2, 7)
    other = audit(write_spans(path, "1,startup,0,2", "1,exec,2,9", "2,startup,1,3"))
    assert other["job"] != first["job"]
    assert Job.objects.get(pk=first["job"]).audit.total_seconds == 7


def test_a_copy_under_a_new_name_does_not_rename_the_job(tmp_path, audit):
    first = audit(write_spans(tmp_path / "one.csv", "1,startup,0,2"))
    copy = write_spans(tmp_path / "two.csv", "1,startup,0,2")
    assert audit(copy)["job"] == first["job"] != audit(copy, "--name", "Other")["job"]


def test_a_refused_audit_stores_nothing(tmp_path, audit):
    write_trial(tmp_path / "job", "a")
    (tmp_path / "cut.tgz").write_bytes(b"\x1f\x8b\x08")
    with pytest.raises(InputError, match="cannot be unpacked"):
        audit(tmp_path / "job", tmp_path / "cut.tgz")
    assert not (Job.objects.exists() or StoredRollout.objects.exists())


def test_no_prompt_reply_or_output_is_stored(tmp_path, audit):
    write_trial(tmp_path, "a\x1b[2J", turns=[(1, "echo \0 \ud83d", 1)])
    write_lost_trial(tmp_path, "b")
    assert audit(tmp_path)["rollouts"] == 2
    stored = str([list(model.objects.values()) for model in apps.get_app_config("jobs").get_models()])
    assert "echo" in stored
    assert PRIVATE not in stored


def test_import_points_to_audit(tmp_path, command):
    for path in (write_trial(tmp_path, "a"), tmp_path, write_spans(tmp_path / "spans.csv", "a,exec,0,1")):
        with pytest.raises(InputError, match=f"use: envtax audit {path}"):
            command("import", path)


def test_a_job_is_a_workload_profile(tmp_path, audit, command):
    make_run(["docker"], ["warm"], rounds=6)
    write_trial(tmp_path, "a")
    write_trial(tmp_path, "b", turns=[(4, "ls", 1)] * 4)
    by_job = command("tax", "--job", audit(tmp_path)["job"][:8], "--rollouts", 8, "--json")
    by_hand = command("tax", "--turns", 3, "--model-seconds", 4, "--spread", 0.471, "--rollouts", 8, "--json")
    assert (by_job["profile"], by_job["backends"]) == (by_hand["profile"], by_hand["backends"])
    assert by_job["profile"]["spread"] == 0.471
    assert "does not record the training time" in by_job["notes"][0]


def test_an_audit_gives_the_steps_to_a_report_and_ends_with_the_tax(command):
    *lines, last = command("audit", "--example").splitlines()
    assert last == "The environment took at least 48.9% of the rollouts’ time, and at most 51.3%."
    job = Job.objects.get().short_id
    assert [line.strip() for line in lines if line.startswith("    ")] == [
        "envtax up",
        "envtax measure BACKEND...",
        f"envtax measure BACKEND --job {job}",
        f"envtax report --job {job} --output report.html",
    ]


def test_listing_publishing_and_deleting(command, audit):
    job = audit("--example")
    assert "scripted agent" in job["notes"][0]
    assert "Teardown nearly always takes" in job["findings"][0]["text"]
    command("job", "unpublish", job["job"])
    assert command("job", "list").splitlines()[1].startswith(job["job"][:8])
    assert command("job", "show", job["job"], "--json") == job | {"is_published": False}
    command("job", "delete", job["job"])
    assert not (Job.objects.exists() or StoredRollout.objects.exists())
