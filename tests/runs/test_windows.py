"""A window's samples are stored as they come, and shown."""

import io
from threading import Event

import pytest
from playwright.sync_api import expect

from dashboard.presentation.reports.run import run_report
from measurements.conditions import BackendFacts
from measurements.models import Backend, Run, Series
from measurements.samples import Case
from measurements.summary import summarize
from tests.support.browser import assert_usable
from tests.support.factories import Fake, make_run, store_series
from tests.support.probing import folder_commands
from tests.support.rollouts import ROLLOUTS, window
from workers.probes.events import SamplesTaken
from workers.runs.backends import save_backend
from workers.runs.execution import execute
from workers.runs.host_lock import host_lock
from workers.runs.recorder import Recorder, end_run
from workers.runs.requests import RunRequest, cancel, create_run

pytestmark = pytest.mark.django_db


def faulty(trial, at):
    return {1: {"error": "lost: gone"}, 2: {"error": "reset: empty"}}.get(trial % 20, {})


@pytest.fixture
def measure(tmp_path):
    def measure(window_seconds, watch=lambda run, event: None, **scripts):
        save_backend(
            Backend(name="mine", driver="command"), folder_commands(tmp_path / "sandboxes", **scripts)
        )
        settings = f"concurrency = [2]\nrounds = 1\nturns = 2\nmodel_seconds = 0.05\n{window_seconds=}"
        (tmp_path / "suite.toml").write_text(f"version = 1\nwarm_up = 0\n[scenarios.rollouts]\n{settings}")
        run = create_run(RunRequest(backends=["mine"], suite=str(tmp_path / "suite.toml")))
        with host_lock() as lock:
            execute(run, lock, Event(), lambda event: watch(run, event))
        series = Series.objects.get()
        assert series.summary == summarize(series.case, series.read_samples())
        return series

    return measure


def test_a_cancelled_soak_keeps_what_it_had(measure, tmp_path):
    def cancel_after_ten_samples(run, event):
        if isinstance(event, SamplesTaken) and Series.objects.get().samples.count() > 10:
            cancel(run)

    series = measure(86_400, cancel_after_ten_samples)
    assert series.participant.run.status == "cancelled"
    assert (series.summary.samples > 10, series.summary.failed) == (True, 0)
    assert not list((tmp_path / "sandboxes").iterdir())


def test_teardowns_that_left_their_sandboxes_become_failures(measure):
    series = measure(0.3, stop="true")
    assert series.summary.failed == series.summary.trials > 0
    assert set(series.samples.filter(metric="teardown").values_list("error", "duration_ms")) == {
        ("still listed after teardown", None)
    }


def test_a_run_that_died_is_summarised_from_all_that_it_stored_once():
    run = make_run({"a": Fake()}, [], status="running")
    recorder, samples = Recorder(run), window(30)
    for part in (samples[:50], samples[50:]):
        recorder.store(SamplesTaken("a", ROLLOUTS, part))
    Recorder(run)._window("a", ROLLOUTS).write(samples[50:])  # as after a reply that was lost
    end_run(run, Run.Status.INTERRUPTED)
    assert Series.objects.get().summary == summarize(ROLLOUTS, samples)


def test_the_report_names_each_fault_and_none_on_a_sound_backend():
    run = make_run({"sound": Fake(), "bad": Fake(facts=BackendFacts(commands_take_turns=True))}, [])
    store_series(run, "sound", ROLLOUTS, window(60))
    store_series(run, "bad", ROLLOUTS, window(60, shaped=faulty))
    report = run_report(run)
    assert "bad: 4 of 76 rollouts were lost: the sandbox stopped answering, at an age of 3.10 s" in report
    assert "bad: 4 of 76 rollouts were reset" in report
    assert "bad: it runs one command at a time" in report
    assert "sound:" not in report
    assert "5.66% (5.66% to 5.66%)" in report


def test_rollouts_are_the_basis_of_a_tax_unless_it_needs_cold_starts(command):
    run = make_run(["a", "b"], ["warm", "episode"])
    for name in "ab":
        store_series(run, name, ROLLOUTS, window(60))
        store_series(run, name, Case("rollouts", "warm", 4, "lifecycle only"), window(60))

    def basis(*options):
        case = command("tax", "--scenario", "auto", *options, "--json")
        return case["scenario"], case["variant"]

    assert basis() == ("rollouts", "")
    assert basis("--cold-share", "0.5") == ("episode", "")
    assert command("tax", "--scenario=rollouts", "--variant=lifecycle only", "--json")["backends"][0][
        "lifecycle_only"
    ]


def test_an_exported_window_is_imported_with_the_same_figures(command, tmp_path):
    stored = store_series(make_run({}), "a", ROLLOUTS, window(60, shaped=faulty)).summary
    (tmp_path / "samples.csv").write_text(command("export"))
    header, startup, *_ = io.StringIO(command("export", "--summary"))
    assert header.endswith(",drift,drift_low,drift_high,observed_tax\n")
    assert float(startup.rpartition(",")[2]) == pytest.approx(stored.rollouts.observed.tax)
    Run.objects.all().delete()
    command("import", tmp_path / "samples.csv")
    assert Series.objects.get().summary == stored


@pytest.mark.django_db(transaction=True)
def test_the_run_page_draws_a_soak_as_it_goes(live_server, page):
    run = make_run({"a": Fake()}, [], status="running")
    page.goto(f"{live_server.url}/runs/{run.pk}/")
    store_series(run, "a", ROLLOUTS, window(600, shaped=faulty))
    for title in ("Median startup", "Median step", "Failures", "Rollouts in flight"):
        expect(page.get_by_role("heading", name=title, level=3, exact=True)).to_be_visible()
    expect(page.locator(".chart[data-drawn]")).to_have_count(4)
    page.goto("about:blank")  # or it would reload itself as the run ends
    Run.objects.update(status="finished")
    for path in (f"/runs/{run.pk}/", "/?scenario=rollouts"):
        page.goto(live_server.url + path)
        expect(page.get_by_role("columnheader", name="observed tax")).to_be_visible()
        assert_usable(page)
