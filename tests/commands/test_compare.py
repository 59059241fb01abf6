from dataclasses import replace

import pytest

from measurements.errors import InputError
from measurements.recorded.conditions import BackendFacts
from measurements.samples import Case
from tests.support.factories import CONDITIONS, Fake, make_run, samples_of, store_series

pytestmark = pytest.mark.django_db


def test_it_gives_a_over_b_for_warm_startup_in_the_newest_finished_run_with_both(compare):
    make_run({"a": 900, "b": 100})
    wanted = make_run({"a": Fake(200, exec_ms=1, cold_ms=5), "b": 100})
    make_run({"a": 700})
    make_run({"a": 500, "b": 100}, status="interrupted")
    result = compare("a", "b", "--json")
    assert result["low"] < result["ratio"] < result["high"]
    assert result["ratio"] == pytest.approx(2, rel=0.06)
    assert (result["verdict"], result["paired"], result["a"]["run"]) == ("slower", True, str(wanted.id))
    assert (result["a"]["rank"], result["b"]["rank"]) == (2, 1)


def test_equal_backends_share_a_rank(compare):
    make_run({"a": Fake(noise=0.01), "b": Fake(noise=0.01)}, ["warm"])
    result = compare("a", "b", "--json")
    assert (result["verdict"], result["a"]["rank"], result["b"]["rank"]) == ("same", 1, 1)


def test_it_selects_a_case_and_a_metric(compare):
    make_run({"a": Fake(teardown_ms=10), "b": Fake(teardown_ms=40)}, ["burst", "quota"], rounds=6)
    result = compare("a", "b", "--scenario", "burst", "--concurrency", 16, "--metric", "teardown", "--json")
    assert (result["concurrency"], result["verdict"]) == (16, "faster")
    assert compare("a", "b", "--scenario", "quota", "--variant", "fixed", "--json")["variant"] == "fixed"


def test_across_runs_it_is_unpaired_and_lists_what_changed(compare):
    before = make_run({"a": Fake(100, options={"runtime": "runc", "host": "h"})}, ["warm"])
    upgraded = CONDITIONS.model_copy(update={"host": CONDITIONS.host.model_copy(update={"kernel": "6.12"})})
    changed = Fake(150, options={"runtime": "runsc", "host": "h"}, facts=BackendFacts(version="2.0"))
    make_run({"a": changed}, ["warm"], conditions=upgraded)
    result = compare("a", f"a@{before.short_id}", "--json")
    assert (result["verdict"], result["paired"], result["a"]["rank"]) == ("slower", False, None)
    assert result["changed_conditions"] == {
        "kernel": {"a": "6.12", "b": "6.1.0"},
        "backend version": {"a": "2.0", "b": "1.0"},
        "option runtime": {"a": "runsc", "b": "runc"},
    }
    assert "6.12" in compare("a", f"a@{before.short_id}")


def test_runs_are_ranked_together_only_where_their_conditions_are_known_to_agree(compare):
    known = [make_run({"a": ms}, ["warm"]) for ms in (100, 200)]
    unknown = [make_run({"a": ms}, ["warm"], conditions=type(CONDITIONS)()) for ms in (100, 200)]
    assert compare(*(f"a@{run.id}" for run in known), "--json")["a"]["rank"] == 1
    assert compare(*(f"a@{run.id}" for run in unknown), "--json")["a"]["rank"] is None


def test_the_whole_output_says_once_what_holds_for_both_and_json_keeps_every_mark(compare):
    ours = Fake(200, noise=0, family="reference", facts=BackendFacts(emulated_cpu=True, cpus_seen=8))
    run = make_run({"ours": ours, "b": Fake(noise=0)}, ["warm"], origin="uploaded", status="interrupted")
    assert compare("ours", "b", "--run", run.short_id).splitlines() == [
        f"Startup under warm, run {run}:",
        "Every backend with a result was measured elsewhere, and uploaded with an API token.",
        "Every backend with a result is from a run that has not finished.",
        "rank  backend  median (95% interval)      failed   marks",
        "2     ours     200 ms (200 ms to 200 ms)  0 of 20  reference, emulated CPU",
        "1     b        100 ms (100 ms to 100 ms)  0 of 20",
        "  reference: it is one of our own small reference backends, not a vendor’s system",
        "  emulated CPU: it ran on an emulated CPU, which is far slower than KVM",
        "  Add --details to see every mark, with its cause.",
        "",
        "slower: ours takes 2.00× the time of b (95% interval 2.00× to 2.00×, paired by round).",
    ]
    assert "limits not applied (ours)" in compare("ours", "b", "--run", run.short_id, "--details")
    assert compare("ours", "b", "--run", run.short_id, "--json")["a"]["marks"] == [
        *("reference", "uploaded", "emulated CPU", "limited link 1Gbit/s"),
        *("limits not applied", "partial run"),
    ]


def test_a_backend_that_cannot_do_the_scenario_is_shown_with_its_reason(compare):
    make_run(["process", "eager"])
    assert "process  not supported: it has no image" in compare("process", "eager", "--cache", "cold")
    assert compare("process", "eager", "--cache", "cold", "--json")["ratio"] is None


def test_an_error_cannot_drive_the_terminal(compare):
    make_run({"[red]a": Fake(failure_rate=1, error="[/b]\x1b[2J\nboom"), "b": 100}, ["warm"])
    assert "[red]a   every trial failed: [/b] [2J boom" in compare("[red]a", "b")


def test_zero_durations_give_valid_json(compare):
    run = make_run({"a": 100}, ["warm"])
    store_series(run, "zero", Case("warm"), samples_of([0] * 10))
    result = compare("a", "zero", "--json")
    assert (result["ratio"], result["high"], result["verdict"]) == (None, None, "inconclusive")


def test_it_reports_the_slowest_images_and_rewards_that_differ(compare):
    make_run({"a": 100, "b": Fake(rewards={"y": 0})}, ["warm", "episode"], images=["x", "y", "z"], rounds=6)
    printed = compare("a", "b")
    assert "The reward differs on y: a gave 1, b gave 0." in printed
    assert printed.count("reward differs") == 1
    assert "The slowest 3 of 3 images, under warm:" in printed
    images = compare("a", "b", "--json")["images"]
    slowest = [max(image["median_ms"].values()) for image in images]
    assert slowest == sorted(slowest, reverse=True)
    assert [image["preparations"]["a"]["seconds"] for image in images] == [1.5] * 3


def test_the_gate_goes_by_the_lower_bound(compare):
    make_run({"a": 130, "b": 100}, ["warm"])
    result = compare("a", "b", "--json")
    compare("a", "b", "--fail-if-slower", 100 * (result["low"] - 1) + 0.1)
    compare("b", "a", "--fail-if-slower", 0)
    with pytest.raises(SystemExit, match="1"):
        compare("a", "b", "--fail-if-slower", 100 * (result["low"] - 1) - 0.1)


@pytest.mark.parametrize("failure_rate", [0.1, 1])
def test_the_gate_fails_a_fast_backend_that_fails_too_often(compare, failure_rate):
    fake = Fake(10, failure_rate=failure_rate)
    make_run({"a": fake, "just": replace(fake, failure_rate=0.05), "b": 100}, ["warm"])
    compare("just", "b", "--fail-if-slower", 5)
    with pytest.raises(SystemExit, match="1"):
        compare("a", "b", "--fail-if-slower", 5)


def test_the_gate_cannot_pass_without_an_interval(compare):
    make_run({"a": 10, "b": 100}, ["warm"], rounds=5)
    result = compare("a", "b", "--json")
    assert (result["low"], result["verdict"], result["trials_needed"]) == (None, "inconclusive", 6)
    with pytest.raises(InputError, match="no interval"):
        compare("a", "b", "--fail-if-slower", 5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a", "nobody"], "no run has a backend named 'nobody'"),
        (["a@", "b"], "no run has an ID"),
        (["a", "b", "--run", "zz"], "no run has an ID"),
        (["a", "b", "--metric", "speed"], "no metric is named 'speed'"),
        (["a", "b", "--metric", "fork"], "warm has no fork; choose a --metric from startup, create, exec"),
        (["a", "b", "--scenario", "state"], "no result for state; there are results for warm"),
        (["a", "a", "--fail-if-slower", 5], "with themselves"),
        (["a", "b", "--fail-if-slower", "nan"], "percentage of 0 or more"),
    ],
)
def test_bad_input_is_named(compare, arguments, message):
    make_run({"a": 10, "b": 100}, ["warm"], rounds=1)
    with pytest.raises(InputError, match=message):
        compare(*arguments)
