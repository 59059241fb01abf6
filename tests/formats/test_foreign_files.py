from datetime import UTC, datetime
from pathlib import Path

import pytest

from measurements.errors import InputError
from measurements.models import Series
from measurements.samples import Case, Sample, Status
from tests.support.csv_files import read, samples_in, store

OUTSIDE = Path(__file__).parents[3] / "shared" / "data"
needs_outside_data = pytest.mark.skipif(not OUTSIDE.is_dir(), reason="the published files are not here")

SECRET = "curl -H 'Key: hunter2' sandbox.example"


def computesdk(*results):
    return {
        "timestamp": "2026-03-01T02:00:00.000Z",
        "results": [{"provider": "p"} | each for each in results],
    }


def test_computesdk_failures_are_failures():
    iterations = [
        {"ttiMs": 5.5},
        {"ttiMs": 0, "error": "quota"},
        {"error": "Creation timed out"},
        {"ttiMs": 0},
    ]

    assert samples_in(computesdk({"iterations": iterations, "summary": {"ttiMs": {"median": 1}}})) == [
        Sample(0, "startup", duration_ms=5.5),
        Sample(1, "startup", Status.FAILED, error="quota"),
        Sample(2, "startup", Status.TIMEOUT, error="Creation timed out"),
        Sample(3, "startup", Status.FAILED, error="no time was recorded"),
    ]


@pytest.mark.parametrize(
    ("mode", "case"),
    [
        ({}, Case("warm")),
        ({"mode": "concurrent", "concurrency": 2}, Case("burst", concurrency=2)),
        ({"mode": "staggered", "concurrency": 2, "staggerDelayMs": 250}, Case("steady", rate=4)),
    ],
)
def test_a_computesdk_mode_is_a_scenario(mode, case):
    [document] = read(computesdk(mode | {"iterations": [{"ttiMs": 1}, {"ttiMs": 2}]}))

    assert document.participants[0].series[0].case == case


def test_computesdk_keeps_its_date_its_credit_and_who_was_skipped():
    skipped = {"provider": "q", "skipped": True, "skipReason": "no key", "iterations": []}

    [document] = read(computesdk({"iterations": [{"ttiMs": 1}]}, skipped))

    assert document.started_at == datetime(2026, 3, 1, 2, tzinfo=UTC)
    assert "ComputeSDK" in document.credit
    assert (document.participants[1].problem, document.participants[1].series) == ("Skipped: no key", [])


ALL_FAILED = {
    "provider": "q",
    "skipped": True,
    "skipReason": "All iterations failed",
    "iterations": [{"ttiMs": 0, "error": "quota"}] * 100,
}


@pytest.mark.parametrize("others", [[], [{"iterations": [{"ttiMs": 1}]}]])
def test_the_failures_of_a_skipped_provider_count(db, others):
    store(computesdk(*others, ALL_FAILED))

    series = Series.objects.get(participant__name="q")
    assert (series.summary.failed, series.summary.trials, series.participant.problem) == (100, 100, "")


def test_a_file_stored_without_those_failures_is_not_stored_a_second_time(db):
    store(computesdk({"iterations": [{"ttiMs": 1}]}, ALL_FAILED | {"iterations": []}))

    with pytest.raises(InputError, match="delete that run in the admin first"):
        store(computesdk({"iterations": [{"ttiMs": 1}]}, ALL_FAILED))


@pytest.mark.parametrize(
    ("result", "benchmark"),
    [
        ({"mode": "browser", "iterations": [{"createMs": 80, "totalMs": 900}]}, "ComputeSDK's 'browser'"),
        ({"mode": "storage", "iterations": [], "skipped": True}, "ComputeSDK's 'storage'"),
        ({"iterations": [{"uploadMs": 80}]}, "another ComputeSDK"),
    ],
)
def test_computesdks_other_benchmarks_are_refused_by_name(result, benchmark):
    with pytest.raises(InputError, match=f"from {benchmark} benchmark; envtax reads only sandbox results"):
        read(computesdk(result))


def test_another_time_zone_does_not_make_another_run():
    content = computesdk({"iterations": [{"ttiMs": 1}]})

    assert read(content)[0].id == read(content | {"timestamp": "2026-02-28T21:00:00-05:00"})[0].id


def hyperfine_1(command=SECRET, **fields):
    return {"results": [{"command": command, "times": [0.0011, 0.002, 0.003]} | fields]}


def hyperfine_2(**fields):
    measurements = [
        {"time_wall_clock": {"value": seconds, "unit": "second"}, "exit_code": code}
        for seconds, code in [(0.0011, 0), (0.002, 3), (0.003, None)]
    ]
    return {
        "schema_version": 2,
        "metadata": {"start_time": "2026-10-01T00:00:00Z"},
        "results": [{"command": SECRET, "measurements": measurements} | fields],
    }


@pytest.mark.parametrize("content", [hyperfine_1(exit_codes=[0, 3, None]), hyperfine_2()])
def test_both_hyperfine_versions_give_milliseconds_and_failures(content):
    assert samples_in(content, metric="exec", backends=["mine"]) == [
        Sample(0, "exec", duration_ms=1.1),
        Sample(1, "exec", Status.FAILED, error="exit status 3", lost_ms=2),
        Sample(2, "exec", Status.FAILED, error="ended by a signal", lost_ms=3),
    ]
    assert "hunter2" not in read(content, metric="exec", backends=["mine"])[0].model_dump_json()


def test_hyperfine_keeps_a_given_name_and_a_date():
    [old], [new] = read(hyperfine_1("runc"), metric="exec"), read(hyperfine_2(name="a b"), metric="exec")

    assert (old.participants[0].name, old.started_at) == ("runc", None)
    assert (new.participants[0].name, new.started_at) == ("a b", datetime(2026, 10, 1, tzinfo=UTC))


@pytest.mark.parametrize(
    ("content", "metric", "cause"),
    [
        (hyperfine_1("a"), "", "metric is required"),
        (hyperfine_1("a"), "speed", "unknown metric"),
        (hyperfine_1(), "exec", "backend must name each"),
        (hyperfine_2(name=SECRET), "exec", "backend must name each"),
        (hyperfine_1("a", exit_codes=[0]), "exec", "3 times but 1 exit codes"),
        (hyperfine_1("a", times=[]), "exec", "no times"),
        (hyperfine_1("a", times=[1, -1]), "exec", "results.0.times.1"),
        (hyperfine_2() | {"schema_version": 3}, "exec", "schema_version"),
        (computesdk({"iterations": [{"ttiMs": float("inf")}]}), "", "iterations.0.ttiMs"),
        (computesdk({"iterations": [{"ttiMs": 1}], "mode": "new"}), "", "mode"),
        (computesdk({"iterations": [{"ttiMs": 1}], "mode": "staggered"}), "", "staggerDelayMs"),
        (computesdk({"skipped": True}), "", "no provider"),
    ],
)
def test_a_bad_file_is_refused_without_quoting_a_command(content, metric, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read(content, metric=metric)

    assert "hunter2" not in str(refusal.value)


@needs_outside_data
def test_published_computesdk_results_give_the_untrimmed_figures(db):
    store((OUTSIDE / "computesdk" / "sequential-2026-05-05.json").read_bytes())

    for name, failed, figures in [
        ("e2b", 0, [490.7, 746.3, 975.1]),
        ("declaw", 0, [42.2, 162.8, 319.5]),
        ("namespace", 1, [1648.6, 2786.2, None]),
    ]:
        startup = Series.objects.get(participant__name=name).summary.metrics["startup"]
        assert (startup.trials, startup.failed) == (100, failed)
        assert [startup.median_ms, startup.p95_ms, startup.p99_ms] == pytest.approx(figures, abs=0.051)


@needs_outside_data
def test_every_published_file_is_stored_once(db):
    paths = [*OUTSIDE.glob("computesdk/*.json"), *OUTSIDE.glob("hyperfine/*.json")]

    for is_new in (True, False):
        assert {store(path.read_bytes(), metric="startup")[0].is_new for path in paths} == {is_new}
    bubblewrap = Series.objects.get(participant__name="bubblewrap").summary
    assert bubblewrap.metrics["startup"].median_ms == pytest.approx(4.8008465)
    assert Series.objects.get(participant__name="hopx", scenario="burst").summary.failed == 1
