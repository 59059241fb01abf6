"""What the compare page says, and what it declines to say."""

import pytest

from dashboard.presentation.marks import Mark
from measurements.models import Backend
from measurements.recorded.conditions import Conditions
from measurements.samples import Case
from tests.support.factories import CONDITIONS, EVERY_CASE, KNOWN, Fake, make_run, samples_of, store_series
from tests.support.reading import figures_of, headline_of, link_of, rows_of, text_of

pytestmark = pytest.mark.django_db


def exact(ms, **more):
    return Fake(ms, noise=0, **more)


def ranks_of(page):
    return [row.split()[:2] for row in rows_of(page, "medians")]


def test_it_names_the_fastest_and_says_how_surely(client):
    make_run({"slow": exact(300, cold_ms=400), "fast": exact(100, cold_ms=900)}, rounds=6)
    page = client.get("/compare/")
    assert headline_of(page) == "fast is fastest for warm startup: 100 ms."
    assert "slow takes 3.00× as long as fast (95% interval 3.00× to 3.00×)." in text_of(page)
    assert "slow is fastest for cold startup: 400 ms." in text_of(page)
    assert [row[:6] for row in rows_of(page, "medians")] == ["1 fast", "2 slow"]
    assert "faster: 0.333×" in rows_of(page, "pairs")[0]
    assert "slower: 9.00×" in rows_of(page, "twin")[0]
    assert "5.00 MB" in rows_of(page, "sizes")[0]


def test_the_first_page_charts_three_phases_warm_and_cold_and_the_tax_under_a_stated_profile(client):
    make_run({"a": exact(100, exec_ms=10, teardown_ms=20, cold_ms=900)}, rounds=6)
    page = client.get("/compare/")
    dots = [{dot["name"]: dot["x"][0] for dot in each["data"][:-1]} for each in figures_of(page, "medians")]
    assert dots == [{"warm": 100, "cold": 900}, {"warm": 10, "cold": 10}, {"warm": 20, "cold": 20}]
    assert "20 turns of 2 s model time" in text_of(page, "tax")
    assert f"{0.32 / 40.32:.1%}" in rows_of(page, "tax")[0]
    assert "Lifecycle only" in text_of(page, "tax")


def test_backends_that_cannot_be_told_apart_share_the_first_place(client):
    make_run({"a": exact(100), "b": exact(101), "c": exact(300)}, ["warm"], rounds=6)
    page = client.get("/compare/")
    assert headline_of(page) == "a and b share first place for warm startup: 100 ms to 101 ms."
    assert [row.split()[0] for row in rows_of(page, "medians")] == ["=1", "=1", "3"]


def test_too_few_trials_name_no_winner(client):
    make_run({"a": 100, "b": 900}, ["warm"], rounds=3)
    page = client.get("/compare/")
    assert headline_of(page) == (
        "Ranking needs at least 6 trials, and no backend has more than 3. "
        "Measure again with 6 or more trials."
    )
    assert "inconclusive" in rows_of(page, "pairs")[0]
    assert "too few samples" in rows_of(page, "distributions")[0]


def test_a_fast_backend_that_often_fails_does_not_win(client):
    make_run({"flaky": Fake(1, failure_rate=0.2), "a": 100, "b": 300}, ["warm"], rounds=10)
    page = client.get("/compare/")
    assert headline_of(page).startswith("a is fastest")
    assert rows_of(page, "medians")[-1].startswith("flaky 20.0% failed")
    assert "20.0&#37; failed" in figures_of(page)[0]["layout"]["yaxis"]["ticktext"][-1]


def test_a_bare_process_is_the_floor_and_a_reference_backend_is_called_ours(client):
    make_run(["process", "dsec-style", "docker"], ["warm"], rounds=6)
    page = client.get("/compare/")
    assert headline_of(page).startswith("dsec-style is the fastest sandbox")
    assert "With no isolation at all, process takes" in text_of(page)
    assert f"dsec-style {Mark.REFERENCE.predicate}" in text_of(page)
    assert "The fastest real sandbox is docker, at" in text_of(page)


def test_a_tie_says_that_it_leaves_out_a_bare_process(client):
    make_run({"process": KNOWN["process"], "a": 100, "b": 101}, ["warm"])
    assert headline_of(client.get("/compare/")).startswith(
        "a and b share first place among isolated backends"
    )


def test_a_reference_backend_in_second_place_is_called_ours_too(client):
    make_run({"a": exact(100), "b": exact(200, family="reference")}, ["warm"], rounds=6)
    assert f"b {Mark.REFERENCE.predicate}" in text_of(client.get("/compare/"))


def test_marks_stand_in_tables_and_in_charts(client):
    make_run(["agentenv-style"], ["warm"], rounds=2, origin="uploaded")
    page = client.get("/compare/")
    assert "reference uploaded emulated CPU" in rows_of(page, "medians")[0]
    label = figures_of(page)[0]["layout"]["yaxis"]["ticktext"][0]
    assert all(mark in label for mark in ("reference", "uploaded", "emulated CPU"))


def test_an_unverified_teardown_is_flagged(client):
    run = make_run({"a": 1, "b": 9}, rounds=2)
    run.participants.filter(name="b").update(teardown_verified=False)
    rows = rows_of(client.get("/compare/?scenario=cold"), "medians")
    assert ["unverified" in row for row in rows] == [False, True]


def test_what_is_missing_is_given_with_its_reason(client):
    Backend.objects.create(name="left-out", driver="docker", problem="no engine answers", remedy="start it")
    backends = {
        "partial": Fake(unsupported={"fork": "it cannot fork"}),
        "stateless": Fake(unsupported={"state": "it keeps no state"}),
        "failing": Fake(failure_rate=1, error="it hung"),
        "unable": Fake(problem="no FUSE device"),
    }
    make_run(backends, ["state"], rounds=2).participants.filter(name="unable").update(remedy="modprobe fuse")
    page = client.get("/compare/")
    for words in ("for fork: it cannot fork", "not supported: it keeps no state", "failed: it hung"):
        assert words in text_of(page, "medians")
    assert "unable no FUSE device To fix it: modprobe fuse" in text_of(page, "unable")
    assert "left-out no engine answers To fix it: start it" in text_of(page, "unable")


def test_a_scenario_that_nobody_supports_says_so(client):
    make_run({"a": Fake(unsupported={"state": "it keeps no state"})}, ["warm", "state"], rounds=1)
    page = client.get("/compare/?scenario=state")
    assert headline_of(page) == "No backend has a result for resume."
    assert rows_of(page, "medians")[0].endswith("not supported: it keeps no state")


def test_bursts_show_the_ladder_idle_memory_and_a_client_that_fell_behind(client):
    make_run({"a": exact(100), "late": exact(200, late_ms=500)}, ["burst"], rounds=6)
    page = client.get("/compare/")
    latency, throughput = figures_of(page, "load")
    assert (latency["data"][0]["x"], latency["data"][0]["y"]) == ([4, 16], [200, 400])
    assert throughput["data"][0]["y"] == pytest.approx([20, 40], rel=0.01)
    assert ["client-limited" in row for row in rows_of(page, "medians")] == [False, True]
    assert "memory of an idle sandbox" in text_of(page, "sizes")
    four = client.get(link_of(page, "4"))
    assert four.context["case"] == Case("burst", concurrency=4)
    assert ranks_of(four)[0] == ["1", "a"] and "4 at once: 200 ms" in headline_of(four)


def test_every_scenario_has_a_view_of_its_own(client):
    make_run({"a": exact(100)}, EVERY_CASE, rounds=2)
    first = client.get("/compare/")
    for scenario, words in {
        "cold": "a takes 1.00 s for cold startup.",
        "steady": "a takes 100 ms for startup at 20/s.",
        "state": "a takes 30.0 ms for resume.",
        "episode": "a takes 420 ms for a warm episode’s total time.",
        "update": "a takes 3.00 s for publish when a layer changes.",
        "quota": "inconclusive: 2.50×",
        "boot": "inconclusive: 30.0×",
    }.items():
        assert words in text_of(client.get(link_of(first, scenario)))


def test_ranks_can_go_by_another_metric(client):
    make_run({"a": exact(100, exec_ms=9), "b": exact(200, exec_ms=1)}, ["warm"], rounds=6)
    page = client.get(link_of(client.get("/compare/"), "exec"))
    assert ranks_of(page) == [["1", "b"], ["2", "a"]]
    assert "exec: 1.00 ms" in headline_of(page)


def test_runs_under_like_conditions_are_ranked_together(client):
    old, new = (make_run({"a": exact(ms)}, ["warm"], rounds=6) for ms in (200, 100))
    page = client.get("/compare/", {"run": [old.short_id, new.pk]})
    assert ranks_of(page) == [["1", "a"], ["2", "a"]]
    assert headline_of(page).startswith(f"a@{new} is fastest")


@pytest.mark.parametrize(
    ("first", "second", "notice"),
    [
        (CONDITIONS, CONDITIONS.model_copy(update={"link": "unlimited"}), "link: 1Gbit/s against unlimited"),
        (Conditions(), Conditions(), "host: none recorded against none recorded"),
    ],
)
def test_runs_under_unlike_or_unknown_conditions_are_never_ranked_together(client, first, second, notice):
    runs = [make_run({"a": 1, "b": 9}, ["warm"], rounds=6, conditions=each) for each in (first, second)]
    page = client.get("/compare/", {"run": [run.pk for run in runs]})
    assert "not ranked together" in headline_of(page)
    assert notice in text_of(page)
    assert [row[0] for row in rows_of(page, "medians")] == ["U", "1", "2", "U", "1", "2"]
    assert [row.count("er: ") for row in rows_of(page, "pairs")] == [1, 1, 1, 1]
    taxes = client.get("/tax/", {"run": [run.pk for run in runs], "per_minute": 60})
    assert notice in text_of(taxes)
    assert len(rows_of(taxes, "savings")) == 2


@pytest.mark.parametrize("durations", [[0] * 6, [1e-9, 1e12], [None], [5]])
@pytest.mark.parametrize("metric", ["startup", "exec", "create", "fork"])
def test_a_file_with_one_metric_and_odd_values_is_shown(client, metric, durations):
    run = make_run({}, origin="imported")
    for name in "ab":
        store_series(run, name, Case("warm"), samples_of(durations, metric))
    assert len(rows_of(client.get("/compare/"), "medians")) == 2
    assert len(rows_of(client.get("/tax/?model_seconds=0&rollouts=2"), "iteration")) == 2
