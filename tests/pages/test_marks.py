"""What weakens a result is told wherever the result is shown."""

import re
from dataclasses import replace

import numpy as np
import pytest

from dashboard.presentation.marks import Mark, Marked, Marking, across, mark_texts
from dashboard.presentation.timings.run_text import run_report
from measurements.models import Backend
from measurements.recorded.conditions import BackendFacts, Treatment
from measurements.samples import Case, Status
from tests.support.episodes import episode_samples
from tests.support.factories import Fake, make_run, samples_of, store_series
from tests.support.reading import figures_of, rows_of, text_of

pytestmark = pytest.mark.django_db

STEADY = samples_of([100] * 20)
GROWING = samples_of(np.linspace(20, 400, 20))


@pytest.fixture
def everywhere(client, command):
    """All that is said of a run's backends `a` and `b`."""

    def texts(run, scenario="warm"):
        pages = ["/", "/compare/", "/tax/", f"/runs/{run.pk}/"]
        printed = [
            run_report(run, details=True),
            command("compare", "a", "b", "--scenario", scenario, "--details"),
            command("tax", "--scenario", scenario, "--details"),
        ]
        return [
            *(" ".join(text.split()) for text in printed),
            client.get("/api/v1/board", {"scenario": scenario}).text,
            *(text_of(client.get(page, {"scenario": scenario})) for page in pages),
        ]

    return texts


def run_of(case, **samples):
    run = make_run({})
    for name, each in samples.items():
        store_series(run, name, case, each)
    return run


@pytest.mark.parametrize(
    ("samples", "words"),
    [
        (GROWING, "startup drifted: the last third of the trials took 5.00"),
        ([replace(each, host_busy=0.5) for each in STEADY], "the host was busy: 50.0% of its CPU time"),
        (
            [replace(STEADY[0], warm_up_error="no pull"), *STEADY[1:]],
            "1 trial is not timed, as the warm-up failed: no pull",
        ),
    ],
)
def test_it_is_told_of_the_one_backend_that_it_holds_for(everywhere, samples, words):
    for text in everywhere(run_of(Case("warm"), a=samples, b=STEADY)):
        assert words in text
        assert not re.search(rf"\bb\)?: {words}", text)
        assert "so the host did" not in text


def test_a_row_shows_its_source_and_its_gravest_caveat_and_the_rest_is_on_request():
    busy, shell = Marked(Mark.BUSY_HOST, "a cause of its own"), Marked(Mark.RESIDENT_SHELL)
    ours = [
        shell,
        Marked(Mark.DRIFT),
        Marked(Mark.BUSY_HOST),
        Marked(Mark.EMULATED_CPU),
        Marked(Mark.REFERENCE),
    ]
    marking = Marking([("ours", ours), ("other", [shell, busy])])
    assert marking.common == [Marked(Mark.BUSY_HOST)]
    assert [each.mark for each in marking.on_row(ours)] == [Mark.REFERENCE, Mark.EMULATED_CPU]
    assert marking.on_row([shell, busy]) == []
    assert dict(marking.on_request()) == dict.fromkeys(ours, "ours") | {busy: "other", shell: "ours, other"}


def test_a_table_that_says_nothing_above_its_rows_still_calls_each_reference_backend_ours():
    ours = [Marked(Mark.REFERENCE)]
    assert Marking([("a", ours), ("b", ours)], explained=False).on_row(ours) == ours


@pytest.mark.parametrize("names", ["a", "ab"])
def test_a_run_says_once_that_its_host_was_busy(names):
    busy = [replace(each, host_busy=0.5) for each in STEADY]
    assert run_report(run_of(Case("warm"), **dict.fromkeys(names, busy))).count("CPU time") == 1


def test_an_origin_that_is_said_above_is_on_no_row(client):
    run = make_run({"a": 100, "b": 200}, origin="imported")
    for url in ("/compare/", "/tax/", "/report/"):
        page = client.get(url, {"run": run.pk, "gpus": 8})
        assert "Every backend with a result was read from a file" in text_of(page)
        assert not re.search(r'<th scope="row">[^\n]*>imported<', page.text)
        assert "imported" not in str(figures_of(page))
        assert "imported" not in "".join(re.findall(r'(?s)<ul class="legend.*?</ul>', page.text))


def test_a_mark_of_only_one_column_names_it():
    columns = {"warm": [Marked(Mark.BUSY_HOST)], "cold": [Marked(Mark.BUSY_HOST), Marked(Mark.DRIFT)]}
    assert mark_texts(across(columns)) == ["busy host", "cold: drift"]


def test_backends_with_other_counts_of_trials_share_one_caveat(command):
    run_of(Case("warm"), a=STEADY, b=STEADY[:7])
    assert command("tax", "--rollouts", 8).count("requires 80 trials.") == 1


def test_sound_results_have_no_caveat(client):
    run_of(Case("warm"), a=STEADY, b=STEADY)
    assert 'class="mark warn"' not in client.get("/").text


def test_where_the_other_backends_drifted_alike_it_was_the_host(everywhere):
    for text in everywhere(run_of(Case("warm"), a=GROWING, b=GROWING)):
        assert "drifted alike, so the host did" in text


def exiting(second_step):
    samples = episode_samples(steps=(0.1, 0.3))
    return [replace(each, exit_code=second_step if each.duration_ms == 300 else 0) for each in samples]


def test_a_step_whose_exit_status_differs_is_flagged(everywhere, client):
    run = run_of(Case("episode"), a=exiting(127), b=exiting(1), c=exiting(1))
    for text in everywhere(run, "episode"):
        assert "unlike on other backends, step 2 exited with 127" in text
    page = client.get("/compare/?scenario=episode")
    assert ["exit status differs" in row for row in rows_of(page, "medians")] == [True, False, False]
    assert rows_of(page, "steps")[1] == "2 300 ms exit 127 300 ms exit 1 300 ms exit 1"


def test_an_episodes_total_and_steps_stand_beside_its_median_step(client, command):
    a, b = (episode_samples(steps=(ms, ms, 10), verify=1, teardown=0) for ms in (0.071, 0.005))
    run = run_of(Case("episode"), a=a, b=b)
    printed = command("compare", "a", "b", "--scenario", "episode", "--metric", "step")
    assert "a takes 14.2× the time of b" in printed
    assert "The whole episode takes 12.1 s against 12.0 s (same)." in printed
    assert (
        command("compare", "a", "b", "--scenario", "episode", "--metric", "total", "--json")["verdict"]
        == "same"
    )
    for text in (
        printed,
        run_report(run),
        text_of(client.get("/compare/")),
        text_of(client.get(f"/runs/{run.pk}/")),
    ):
        assert "12.1 s" in text
        assert "1 71.0 ms 5.00 ms" in " ".join(text.split()) or "1 5.00 ms 71.0 ms" in text


@pytest.mark.parametrize("field", ["problem", "conformance_problem"])
def test_a_backend_whose_last_check_failed_is_marked(everywhere, client, field):
    Backend.objects.create(name="a", driver="process")
    run = make_run(["a", "b"], ["warm"], rounds=2)
    assert "last check failed" not in text_of(client.get("/"))
    Backend.objects.update(**{field: "it reuses sandboxes"})
    assert all("last check failed" in text for text in everywhere(run))


@pytest.mark.parametrize(
    ("fake", "marks"),
    [
        (Fake(facts=BackendFacts(cpus_seen=1, memory_mb_seen=460)), []),
        (Fake(facts=BackendFacts(cpus_seen=8, memory_mb_seen=512)), ["limits not applied"]),
        (Fake(facts=BackendFacts(cpus_seen=1, memory_mb_seen=16384)), ["limits not applied"]),
        (Fake(facts=BackendFacts(cpus_seen=None, memory_mb_seen=None)), ["limits unverified"]),
        (Fake(facts=BackendFacts(treatments=[Treatment.TEARDOWN_ACKNOWLEDGED])), ["teardown acknowledged"]),
        (Fake(driver="eager", facts=BackendFacts(treatments=[])), []),
        (Fake(driver="eager"), ["resident shell", "writes in memory"]),
    ],
)
def test_unlike_treatment_is_marked_as_recorded_or_as_format_1_had_it(command, fake, marks):
    make_run({"a": fake}, ["warm"], rounds=1)
    assert command("tax", "--json")["backends"][0]["marks"] == ["real", "limited link 1Gbit/s", *marks]


def test_the_headline_names_an_unranked_backend_with_a_lower_median(client):
    make_run({"flaky": Fake(1, failure_rate=0.2, noise=0), "a": 100, "b": 300}, ["warm"], rounds=10)
    assert "flaky has a lower median, 1.00 ms, but is not ranked: 20.0% of" in text_of(
        client.get("/compare/")
    )


def test_steps_before_one_that_always_fails_are_not_called_failed(client):
    killed = {"duration_ms": None, "status": Status.FAILED, "error": "killed"}
    samples = [
        replace(each, warm_up_error="killed", **(killed if each.duration_ms == 300 else {}))
        for each in episode_samples(steps=(0.1, 0.3), verify=None)
    ]
    run_of(Case("episode"), a=samples, b=episode_samples(steps=(0.1, 0.3), verify=None))
    page = client.get("/compare/?scenario=episode")
    first, second = rows_of(page, "steps")
    assert ("not timed" in first, "failed" in first, "failed" in second) == (True, False, True)
    assert "warm-up failed" not in text_of(page)
