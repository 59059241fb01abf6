from datetime import UTC, datetime

import pytest

from measurements.errors import InputError
from measurements.formats import files, grouping, text_file
from measurements.samples import Case, Sample, Status
from tests.support.csv_files import read, samples_in

HEADER = "backend,metric,duration_ms\n"
CLEAN = HEADER + "é,startup,1.234\né,exec,1200.5\n"


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        CLEAN.replace("1200.5", '"1,200.5"'),
        CLEAN.replace("1200.5", "1.2005E+03"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        'Our "timings, by backend\n\n' + CLEAN,
        HEADER + 'é,startup,"1,234"\né,exec,"1 200,5"\n',
        '"Duration (ms)","Notes, if any","METRIC","Backend"\n1.234,x,Startup,é\n1200.5,,EXEC,é',
        HEADER + "é,startup,1.234\n\ufeff" + HEADER + "é,exec,1200.5\n",
    ],
)
def test_a_saved_file_reads_like_the_clean_one(saved):
    assert read(saved) == read(CLEAN)
    assert samples_in(saved) == [
        Sample(0, "startup", duration_ms=1.234),
        Sample(0, "exec", duration_ms=1200.5),
    ]


@pytest.mark.parametrize(
    "time",
    [
        "2026-01-31T14:05:00Z",
        "2026-01-31 15:05:00+01:00",
        "2026-01-31 14:05",
        "2026/01/31 14:05:00 UTC",
        "31.01.2026 14:05",
        "1/31/26 2:05 PM",
        "31/01/2026 14:05:00.000",
        '"Jan 31, 2026, 2:05:00 pm"',
    ],
)
def test_a_reformatted_time_is_read_and_dates_the_run(time):
    [document] = read(f"backend,metric,duration_ms,started_at\na,exec,1,{time}\n")

    assert document.started_at == datetime(2026, 1, 31, 14, 5, tzinfo=UTC)


def test_times_that_lost_their_fractions_give_no_throughput():
    rows = "backend,metric,duration_ms,scenario,started_at\na,startup,1,steady,2026-01-31 14:05\n"

    assert samples_in(rows)[0].started_at is None
    assert read(rows)[0].started_at.day == 31


def test_a_failure_is_never_a_timing():
    rows = "backend,metric,duration_ms,status,error\na,exec,0,FAILED,\na,exec,30,timeout,\na,exec,0,,boom\n"

    assert samples_in(rows) == [
        Sample(0, "exec", Status.FAILED),
        Sample(1, "exec", Status.TIMEOUT, lost_ms=30),
        Sample(2, "exec", Status.FAILED, error="boom"),
    ]


def test_rows_are_sorted_into_runs_and_cases():
    first, second = read(
        "run,backend,scenario,trial,metric,duration_ms\n"
        "monday,a,,3.0,exec,1\ntuesday,a,,0,exec,1\nmonday,a,Cold,0,exec,2\nmonday,a,warm,3,exec,4\n"
    )

    warm, cold = first.participants[0].series
    assert (warm.case, cold.case) == (Case("warm"), Case("cold", "cold"))
    assert [(each.trial, each.duration_ms) for each in warm.samples] == [(3, 1), (3, 4)]
    assert first.id != second.id


def test_credit_given_by_hand_does_not_replace_the_source():
    assert read(CLEAN, credit="us")[0].credit == "us"
    assert read("backend,metric,duration_ms,credit\na,exec,1,them\n", credit="us")[0].credit == "them"


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("duration_ms", "-1", "duration_ms is -1"),
        ("duration_ms", "inf", "not a finite number"),
        ("duration_ms", "NaN", "not a finite number"),
        ("duration_ms", "1e999", "duration_ms is inf"),
        ("duration_ms", "12 ms", "not a finite number"),
        ("duration_ms", "1_0", "not a finite number"),
        ("duration_ms", "", "duration_ms is missing"),
        ("duration_ms", '"1,234"', "ambiguous"),
        ("duration_ms", '"1,5"', "this file's decimal mark"),
        ("metric", "latency", "unknown metric 'latency'"),
        ("backend", "", "backend is blank"),
        ("backend", "A", "use the same spelling"),
        ("backend", "a@b", "not a valid backend name"),
        ("backend", "a" * 101, "at most 100"),
        ("trial", "2147483648", "trial is 2147483648"),
        ("trial", "9" * 5000, "out of range"),
        ("trial", "1.5", "not a whole number"),
        ("trial", "", "trial is blank"),
        ("trial", "0", "a second startup"),
        ("concurrency", "0", "concurrency"),
        ("bytes_fetched", "-1", "bytes_fetched is -1"),
        ("status", "maybe", "unknown status"),
        ("scenario", "hot", "unknown scenario"),
        ("started_at", "01/02/2026 10:00", "day first or month first"),
        ("started_at", "46053.5", "not a time"),
        ("error", "a\0b", "NUL"),
        ("error", '"never closed', "quote"),
        ("error", "one,two", "cells, but the header has"),
        ("host", "elsewhere", "earlier row of the same run"),
        ("family", "reference", "earlier row of the same backend"),
        ("not_supported", "[1]", "not the JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_cell_is_refused_with_its_line(column, value, cause):
    good = {"backend": "a", "metric": "startup", "duration_ms": "1.5", "trial": "0"}
    good.setdefault(column, "")
    bad = good | {"trial": "1", column: value}
    rows = ["A title", ",".join(good), ",".join(good.values()), "", ",".join(bad.values())]

    with pytest.raises(InputError, match=f"^line 5: .*{cause}"):
        read("\n".join(rows))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (HEADER, "no sample"),
        ("[1, 2]", "neither a JSON object nor a CSV"),
        ("backend,metric,seconds\na,exec,1", "missing duration_ms"),
        ("backend,metric,median_ms\na,exec,1", "summary CSV"),
        ("backend,metric,duration_ms,Metric\na,exec,1,step", "metric appears twice"),
        ("backend,metric,duration_ms,scenaro\na,exec,1,cold", "did you mean scenario"),
        ("backend;metric;duration_ms\na;exec;1.234", "line 2: .*ambiguous"),
        ('backend,metric,duration_ms,error\na,exec,,"two\nlines"\na,exec,x,', "line 4"),
        (CLEAN.encode("latin-1"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        ('{"results": [', "not valid JSON"),
        ('{"results": []}', "neither ComputeSDK results"),
        ('{"a":' * 100_000, "nested too deeply"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_a_file_past_a_limit_is_refused_before_it_is_parsed(tmp_path):
    with pytest.raises(InputError, match="1,500,000 lines"):
        read("x\n" * (text_file.MAX_CSV_LINES + 1))
    with pytest.raises(InputError, match="limit for JSON"):
        read("{" + "x" * files.MAX_JSON_BYTES)
    with (tmp_path / "sparse").open("wb+") as file, pytest.raises(InputError, match="700 MB"):
        file.truncate(text_file.MAX_CSV_BYTES + 1)
        files.read_file(file, files.ImportOptions())


def test_too_many_backends_or_series_are_refused(monkeypatch):
    with pytest.raises(InputError, match=r"line 202: .*200 backends"):
        read(HEADER + "".join(f"b{n},exec,1\n" for n in range(201)))
    monkeypatch.setattr(grouping, "MAX_SERIES", 1)
    with pytest.raises(InputError, match=r"line 3: .*1 series"):
        read(HEADER + "a,exec,1\nb,exec,1\n")
