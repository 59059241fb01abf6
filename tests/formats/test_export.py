import io
import re
from dataclasses import replace
from datetime import UTC, datetime

import pandas
import pytest
from django.db import connection
from hypothesis import given, settings
from hypothesis import strategies as st

from measurements.errors import InputError
from measurements.formats import samples_export, scope, summary_export
from measurements.formats.cells import guard, unguard
from measurements.models import Run
from measurements.samples import Case, Sample, Status
from measurements.storage.pruning import prune
from measurements.storage.sample_table import write_samples
from tests.support.csv_files import exported, rows_of, store
from tests.support.factories import EVERY_CASE, Fake, make_run, samples_of, store_series

pytestmark = pytest.mark.django_db

AWKWARD = ["=1+1", "'=1", "-", "\t@x", "a;=b", 'say "hi",\r\n+no', "a,|,b", "\\.", "µ 沙箱", "'plain", " =1"]


def test_the_public_columns_come_first():
    assert exported().startswith(
        b"run,backend,origin,scenario,concurrency,trial,metric,started_at,duration_ms,status,error,"
        b"cache,variant,round,lost_ms,bytes_fetched,host,image,link,suite,"
    )
    assert exported(summary=True).startswith(
        b"run,backend,origin,scenario,concurrency,metric,trials,failed,median_ms,median_low_ms,"
        b"median_high_ms,p95_ms,p99_ms,cache,variant,"
    )


def test_new_columns_come_last():
    assert exported().endswith(
        b",first_use,not_supported,cpus_asked,memory_mb_asked,scenario_settings,cpus_seen,memory_mb_seen,"
        b"treatments,warm_up_error,trial_cache,trial_host,host_busy,age_ms,waited_ms,batch,"
        b"peak_memory_bytes,cpu_seconds,bytes_written,exit_code,tasks,isolation\n"
    )
    assert exported(summary=True).endswith(
        b",first_use,busy_host,unwarmed_trials,rollouts_per_minute,mean_in_flight,lost,reset,"
        b"observed_tax_low,observed_tax_high,peak_memory_bytes,cpu_seconds,bytes_written,"
        b"capacity,first_over,limited_by,drifted,drift,drift_low,drift_high,observed_tax\n"
    )


def test_every_cell_is_under_its_own_heading():
    at = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
    run = make_run({"eager": Fake(family="reference", system="S")}, [], status="interrupted", started_at=at)
    sample = Sample(7, "verify", Status.OK, 0.1 + 0.2, 3, at, "", 1e-5, 2**40, 5, 2.0, 6, -1.0, "i", "c", "o")
    sample = replace(
        sample, exit_code=137, host_busy=0.25, warm_up_error="w", age_ms=9.5, waited_ms=8.5, batch=2
    )
    sample = replace(sample, cache="cold", host="h", peak_memory_bytes=11, cpu_seconds=1.5, bytes_written=12)
    store_series(run, "eager", Case("burst", "cold", 4, label="v"), [sample])

    assert exported().decode().splitlines()[1] == (
        f"{run.id},eager,measured,burst,4,7,verify,2026-01-02T03:04:05.000000Z,0.30000000000000004,ok,,cold,v,"
        "3,1e-05,1099511627776,test-host,standard,1Gbit/s,quick,5,2,6,-1,i,Test CPU,8,16384,6.1.0,"
        f"sha256:{'5' * 64},sha256:{'a' * 64},interrupted,2026-01-02T03:04:05.000000Z,,"
        "reference,S,1.0,false,false,false,false,,1,512,{},1,512,,w,cold,h,0.25,9.5,8.5,2,11,1.5,12,137,,"
    )
    [row] = rows_of(exported())
    assert (row["late_ms"], row["trial_image"], row["run_status"]) == ("2", "i", "interrupted")


def test_users_text_is_never_a_formula_and_comes_back_exactly():
    run = make_run({}, credit="@me")
    samples = [
        Sample(n, "exec", Status.FAILED, error=text, warm_up_error=text) for n, text in enumerate(AWKWARD)
    ]
    store_series(run, "=cmd|' /C calc'!A0", Case("warm", label="+1"), samples)
    content = exported()

    for row in rows_of(content) + rows_of(exported(summary=True)):
        for cell in row.values():
            assert not any(part.strip().startswith(tuple("=+-@")) for part in re.split("[;\t\n]", cell))
    run.delete()
    [stored] = store(content)
    participant = stored.run.participants.get()
    series = participant.series.get()
    assert (stored.run.credit, participant.name, series.variant) == ("@me", "=cmd|' /C calc'!A0", "+1")
    assert list(series.read_samples()) == samples


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text("'\" =-;\t\na", max_size=8))
def test_the_guard_is_undone_exactly(text):
    assert unguard(guard(text)) == text


def test_pandas_reads_numbers_as_numbers():
    make_run({"沙箱": Fake(failure_rate=0.5)}, ["warm"], rounds=4)

    frame = pandas.read_csv(io.BytesIO(exported()), parse_dates=["started_at"])

    assert set(frame.backend) == {"沙箱"}
    assert frame.duration_ms.dtype == float
    assert frame.duration_ms.isna().tolist() == (frame.status != "ok").tolist()
    assert str(frame.started_at.dt.tz) == "UTC"


def test_the_summary_has_the_figures_and_says_what_is_not_supported():
    run = make_run({"a": Fake(unsupported={"cold": "it has no image"})}, ["cold"])
    store_series(run, "a", Case("warm"), samples_of([1, 2, 3, None]), unsupported_metrics={"fork": "no fork"})

    warm, fork, cold = rows_of(exported(summary=True))

    assert [warm[key] for key in ("trials", "failed", "median_ms", "p95_ms")] == ["4", "1", "2", ""]
    assert (fork["metric"], fork["median_ms"], fork["not_supported"]) == ("fork", "", "no fork")
    assert (cold["scenario"], cold["trials"], cold["not_supported"]) == ("cold", "", "it has no image")


def test_the_summary_has_throughput_and_flags_a_late_client():
    make_run({"late": Fake(late_ms=500)}, [Case("burst", concurrency=4)], rounds=2)

    [row] = rows_of(exported(summary=True, metric="startup"))

    assert row["client_limited"] == "true"
    assert 5 < float(row["sandboxes_per_second"]) < 6


def test_the_summary_has_an_episodes_total():
    times = {"startup": 10, "create": 9, "step": 200, "verify": 3000, "teardown": 4}
    samples = [Sample(0, metric, duration_ms=ms) for metric, ms in times.items()]
    store_series(make_run(["a"], ["warm"], rounds=1), "a", Case("episode"), samples)

    [row] = [row for row in rows_of(exported(summary=True)) if row["metric"] == "total"]

    assert (row["scenario"], row["median_ms"]) == ("episode", "3214")
    assert rows_of(exported(summary=True, metric="total")) == [row]


def test_the_summary_marks_a_busy_host_and_counts_trials_that_were_not_warm():
    run = make_run({})
    marks = {
        "busy": {"host_busy": 0.5},
        "idle": {"host_busy": 0.0},
        "unwarmed": {"warm_up_error": "it broke"},
    }
    for name, mark in marks.items():
        store_series(run, name, Case("warm"), [Sample(0, "startup", duration_ms=1, **mark)])

    assert [
        (row["backend"], row["median_ms"], row["busy_host"], row["unwarmed_trials"], row["drifted"])
        for row in rows_of(exported(summary=True))
    ] == [("busy", "1", "true", "0", ""), ("idle", "1", "false", "0", ""), ("unwarmed", "", "", "1", "")]


@pytest.mark.parametrize("summary", [False, True])
def test_each_filter_keeps_only_its_rows(summary):
    run = make_run(["eager", "docker"], EVERY_CASE, rounds=1)
    make_run(["eager"], rounds=1)
    everything = rows_of(exported(summary))

    for name, value in {
        "run": str(run.id),
        "backend": "docker",
        "scenario": "state",
        "cache": "cold",
        "concurrency": "16",
        "variant": "20/s",
        "metric": "exec",
    }.items():
        expected = [row for row in everything if row[name] == value]
        assert 0 < len(expected) < len(everything)
        assert rows_of(exported(summary, **{name: value})) == expected


@pytest.mark.parametrize("rows", [5, 30])
def test_the_size_of_batches_does_not_change_the_file(monkeypatch, rows):
    for seed in range(3):
        make_run(["process", "eager"], rounds=2, seed=seed)
    whole = exported(), exported(summary=True)
    monkeypatch.setattr(scope, "RUNS_PER_BATCH", 2)
    monkeypatch.setattr(samples_export, "MAX_FRAMES", 1)
    monkeypatch.setitem(samples_export.ROWS_PER_CHUNK, connection.vendor, rows)
    monkeypatch.setattr(summary_export, "SERIES_PER_FETCH", 3)

    assert (exported(), exported(summary=True)) == whole


def test_long_series_that_were_stored_in_turns_are_written_one_after_the_other(monkeypatch):
    run = make_run({})
    both = [store_series(run, name, Case("warm"), []) for name in "ab"]
    for sample in samples_of(range(20, 0, -1)):
        for series in both:
            write_samples(series, [sample])
    monkeypatch.setitem(samples_export.ROWS_PER_CHUNK, connection.vendor, 7)

    chunks = list(samples_export.samples_csv(scope.Scope.parse({})))

    assert max(chunk.count(b"\n") for chunk in chunks) <= 7
    written = [(row["backend"], int(row["duration_ms"])) for row in rows_of(b"".join(chunks))]
    assert written == [(name, ms) for name in "ab" for ms in range(20, 0, -1)]


@pytest.mark.parametrize(
    "remove", [lambda: prune(datetime.now(UTC), False), lambda: Run.objects.all().delete()]
)
def test_an_export_fails_if_its_samples_go_meanwhile(monkeypatch, remove):
    make_run(["a", "b"], rounds=2)
    monkeypatch.setitem(samples_export.ROWS_PER_CHUNK, connection.vendor, 5)
    chunks = samples_export.samples_csv(scope.Scope.parse({}))
    next(chunks), next(chunks)

    remove()

    with pytest.raises(InputError, match="the export is incomplete"):
        list(chunks)


@pytest.mark.django_db(transaction=True)  # as in a request: cancelling a COPY would abort a transaction
def test_an_abandoned_export_leaves_the_connection_usable():
    store_series(make_run({}), "a", Case("warm"), samples_of([1] * 5000))
    chunks = samples_export.samples_csv(scope.Scope.parse({}))
    next(chunks), next(chunks)

    chunks.close()

    assert Run.objects.count() == 1
