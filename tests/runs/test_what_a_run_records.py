"""Faults of a request, remote backends, long lists of images, and progress in a log."""

from threading import Event

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard.management.terminal.progress import progress_display
from dashboard.presentation.marks import all_marks
from measurements.models import Backend, PendingPreparation, Run
from measurements.recorded.conditions import BackendFacts
from measurements.samples import Case
from measurements.selection.choosing import ResultSource, choose_results
from tests.support.factories import Fake, make_run
from tests.support.probing import folder_commands
from workers.probes.events import ImagePrepared, RoundBegun
from workers.runs.backends import save_backend
from workers.runs.conformance import check_backend
from workers.runs.execution import execute
from workers.runs.host_lock import host_lock
from workers.runs.requests import RunRequest, create_run

pytestmark = pytest.mark.django_db


@pytest.fixture
def add(tmp_path):
    def add(takes_image=False, scripts=None, **options):
        commands = folder_commands(tmp_path / "sandboxes", **scripts or {})
        commands["start"] += " {image}" * takes_image
        save_backend(backend := Backend(name="mine", driver="command"), commands | options)
        return backend

    return add


@pytest.fixture
def measure(tmp_path):
    def measure(suite="", watch=lambda event: None, **request):
        file = tmp_path / "suite.toml"
        file.write_text(f"version = 1\nexecs = 1\n{suite}\n[scenarios.warm]\nrounds = 1")
        run = create_run(RunRequest(backends=["mine"], suite=str(file), **request))
        with host_lock() as lock:
            execute(run, lock, Event(), watch)
        return Run.objects.get(pk=run.pk)

    return measure


def marks_on_the_board():
    results = choose_results(ResultSource(), (), "warm").of(Case("warm"))
    return [{mark.text: mark.note for mark in all_marks(result)} for result in results]


@pytest.mark.django_db(transaction=True)
def test_a_mistyped_image_fails_its_run_and_leaves_the_backend_in_good_standing(
    add, measure, live_server, page
):
    add(takes_image=True)
    make_run(["mine"], ["warm"], rounds=6)
    run = measure(image="standrad")
    assert run.status == "failed"
    page.goto(f"{live_server.url}/runs/{run.pk}/")
    assert "no image is called 'standrad'" in page.inner_text("main")
    for path in ("/", "/backends/", "/backends/mine/", "/tax/"):
        page.goto(live_server.url + path)
        text = page.inner_text("main")
        assert "mine" in text
        assert not [
            words for words in ("cannot run", "could not run", "newer failure") if words in text.lower()
        ]


def test_a_check_on_a_mistyped_image_is_not_held_against_the_backend(add):
    backend = add(takes_image=True, scripts={"start": '[ "$2" = mine ] && mkdir "$1"'}, image_as="name")
    assert check_backend(backend, Event(), image="mien").problem
    backend.refresh_from_db()
    assert (backend.problem, backend.conformance_problem) == ("", "")
    assert check_backend(backend, Event()).problem
    backend.refresh_from_db()
    assert backend.conformance_problem


@pytest.mark.parametrize(
    ("scripts", "remote", "is_timed"),
    [
        ({}, True, True),
        ({"list": None, "ping": "true"}, True, True),
        ({"list": None}, True, False),
        ({}, False, False),
    ],
)
def test_a_cluster_behind_commands_gets_a_round_trip(add, measure, scripts, remote, is_timed):
    add(scripts=scripts, remote=remote)
    facts = measure().participants.get().facts
    assert (facts.remote, bool(facts.round_trip_ms)) == (remote, is_timed)


def test_each_image_of_a_list_is_written_once_and_all_are_kept(add, measure):
    add(takes_image=True, image_as="name")
    names = [f"image-{number}" for number in range(12)]
    with CaptureQueriesContext(connection) as queries:
        run = measure(f"warm_up = 0\n[images]\nnames = {names}")
    assert [cost.image for cost in run.participants.get().facts.preparations] == names
    assert (
        len([each for each in queries if '"image-1", "digest"' in each["sql"]]) == 2
    )  # alone, and at the end
    assert not PendingPreparation.objects.exists()


def test_a_run_that_breaks_ends_with_the_images_that_it_used(add, measure):
    add(takes_image=True, image_as="name")

    def watch(event):
        if isinstance(event, ImagePrepared):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        measure("[images]\nnames = ['a', 'b', 'c']", watch)
    run = Run.objects.get()
    assert (run.status, run.error) == ("failed", "an error in envtax: ZeroDivisionError")
    assert [cost.image for cost in run.participants.get().facts.preparations] == ["a", "b"]


def test_a_result_without_a_warm_up_says_so(add, measure):
    add()
    assert measure("warm_up = 0").conditions.scenario_settings == {"warm": {"warm_up": "0"}}
    assert "there was no warm-up" in marks_on_the_board()[0]["no warm-up"]
    measure()
    assert "no warm-up" not in marks_on_the_board()[0]


def test_a_refusal_in_mid_run_stands_beside_the_result():
    make_run({"mine": Fake(facts=BackendFacts(refusals={"warm": "it refused round 3"}))}, ["warm"])
    assert marks_on_the_board()[0]["stopped early"] == "it refused round 3"


@pytest.mark.parametrize(("rounds", "lines"), [(6, 6), (1000, 21)])
def test_progress_in_a_log_goes_on_to_the_last_round(capsys, rounds, lines):
    with progress_display() as watch:
        for number in range(1, rounds + 1):
            watch(RoundBegun(f"round {number}", number, rounds))
    logged = capsys.readouterr().err.strip().splitlines()
    assert (len(logged), logged[-1]) == (lines, f"round {rounds}")
