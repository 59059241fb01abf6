"""Every interface gives one answer about a job, and it is the simulation's."""

import random

import pytest
from pytest import approx

from measurements import units
from measurements.jobs.storing import audit_logs
from tests.answers.planned import FAILING, SECRET, starting_in, stepped_job
from tests.answers.test_one_answer import Interfaces, text
from tests.support.factories import make_run
from tests.support.reading import csv_rows
from tests.support.replays import store_replay, timed
from tests.support.schedules import random_job
from tests.support.submitting import with_token

pytestmark = pytest.mark.django_db

SAVINGS = ("gpu_hours_a_day", "saved_a_day", "saved_a_day_low", "saved_a_day_high")


@pytest.fixture
def ask(command, client, tmp_path):
    return Interfaces(command, client, tmp_path)


@pytest.fixture
def job(tmp_path):
    return stepped_job(tmp_path)


def measure():
    make_run(
        {"docker": starting_in(6), "new": starting_in(1), "bare": starting_in(0.5, "none")},
        ["warm"],
        rounds=6,
    )


@pytest.mark.parametrize("kind", ["synchronous", "asynchronous", "evaluation"])
def test_every_interface_gives_the_same_figures(ask, tmp_path, kind):
    chance, (model, log) = random.Random(kind), random_job(kind, seed=1)
    job = audit_logs([log.write(model.loop, tmp_path / "log.csv")]).job
    job.set_published(True)
    measure()
    asked = {"current": "docker", "gpus": chance.randint(1, 99), "price": chance.randint(1, 9)}
    asked |= {"rollouts": 16, "train_seconds": 30} if kind == "evaluation" else {}
    plan = ask.run("plan", asked, job.short_id, "--json")
    assert plan["changes"]
    assert with_token().get(f"/api/v1/jobs/{job.pk}/plan", asked).json() == plan

    asked["job"] = job.short_id
    printed, served = ask.tax(asked), ask.client.get("/api/v1/tax", asked).json()
    assert plan.items() <= printed.items()
    assert served | {"backends": None} == printed | {"backends": None}
    rows = csv_rows(ask.client.get("/export/tax.csv", asked))
    assert [each["backend"] for each in printed["backends"]] == ["docker", "bare", "new"]
    for ours, theirs, row in zip(printed["backends"], served["backends"], rows, strict=True):
        assert ours == theirs | {"tax": theirs["tax"]["tax"]}
        for name in ("tax", "low", "high", *SAVINGS):
            assert ours[name] == (approx(float(row[name])) if row[name] else None), name

    said, report = ask.report(asked)
    assert text(ask.page("/report/", asked)) == text(report)
    pages = [ask.page(path, asked) for path in ("/", "/tax/", "/compare/")]
    texts = [" ".join(each.split()) for each in (said, ask.run("tax", asked))]
    for shown in (*texts, *map(text, (report, *pages))):
        assert plan["answer"] in shown
        assert units.amount(plan["cost_a_day"]) in shown and units.share(plan["tax"]) in shown


def test_its_own_backend_has_the_paid_tax_and_the_others_are_simulated(ask, job):
    measure()
    printed = ask.tax({"job": job.pk, "gpus": 10, "price": 2})
    own, bare, new = printed["backends"]
    assert [own["tax"], own["saved_a_day"], new["tax"], new["saved_a_day"]] == approx([0.4, 0, 30 / 90, 48])
    assert (bare["not_recommended"], printed["recommendation"]["backend"]) == ("no_isolation", "new")
    assert [each["backend"] for each in ask.tax({"job": job.pk, "backend": ["new"]})["backends"]] == [
        "docker",
        "new",
    ]


def test_a_replay_gives_the_difference_with_every_command_of_a_turn(ask):
    job = audit_logs([FAILING / "schedule/tiny.csv"]).job
    alike = {"startup": 1, "teardown": 0}
    backends = {"docker": timed(**alike), "slow": timed(**alike, command=lambda seconds: 2 * seconds)}
    store_replay(job, backends)
    printed = ask.tax({"job": job.pk})
    (own, slow), ceilings = printed["backends"], printed["ceilings"]
    assert own["tax"] == job.audit.tax.tax
    # Commands that take twice as long add as much as free ones would save.
    assert [-slow["saved"]] == approx(
        [each["saved"] for each in ceilings if each["set"] == {"free": "exec"}], abs=0.01
    )


def test_rollouts_and_training_describe_the_schedule(ask, job):
    # Eight rollouts take four turns of the two slots.
    printed = ask.tax({"job": job.pk, "rollouts": 8, "train_seconds": 40})
    assert [printed["step_seconds"], printed["tax"], printed["fit_error"]] == approx([200, 0.4, None])


@pytest.mark.parametrize("assumed", [{}, {"turns": 4}])
def test_no_other_backend_is_assumed_for_one_that_was_not_measured(ask, tmp_path, assumed):
    measure()
    printed = ask.tax({"job": stepped_job(tmp_path, "daytona").pk, "gpus": 10, "price": 2} | assumed)
    assert printed["current"] in ("daytona", None)
    assert not any(each["saved_a_day"] for each in printed["backends"])
    assert "daytona, was not measured here" in " ".join(
        [*printed["notes"], printed["recommendation"]["text"]]
    )


def test_an_assumed_workload_keeps_the_time_of_the_jobs_commands(ask, job):
    measure()
    job.set_published(True)
    asked = {"job": job.pk, "turns": 4, "rollouts": 1, "train_seconds": 0, "backend": ["new"]}
    printed = ask.tax(asked)
    taxes = {each["backend"]: [each["tax"], each["overhead"]] for each in printed["backends"]}
    # Four turns have 40 s of model time and 20 s of commands. The starts are as measured.
    assert taxes == {"docker": approx([26 / 66, 6 / 66]), "new": approx([21 / 61, 1 / 61])}
    assert ask.client.get("/api/v1/tax", asked).json()["notes"] == printed["notes"]
    for shown in (printed["notes"][0], text(ask.page("/tax/", asked)), text(ask.report(asked)[1])):
        assert f"assumed workload that starts from job {job.short_id}" in shown
    assert "Assumed workload" in text(ask.page("/", asked))


def test_the_report_opens_with_the_cost_and_three_changes_and_has_no_commands(ask, job):
    _, report = ask.report({"job": job.pk, "gpus": 10, "price": 2})
    assert text(report.h1).endswith("That costs 192 per day.")
    assert len(report.select("#changes tbody:not(.ceilings) tr")) == 3
    assert SECRET not in ask.file.read_text()
