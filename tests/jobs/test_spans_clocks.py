"""Times that cannot be seconds on one clock."""

from pathlib import Path

import pytest

from measurements.errors import InputError
from tests.support.logs import moment, read, write_spans, write_trial

CLOCKS = Path(__file__).with_name("failing") / "clocks"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("zero_iter.csv", "starts again in every iteration"),
        ("zero_start.csv", "line 2: end '1790000002' is years from the file's first time, '0'"),
        ("rel_ms.csv", "look like milliseconds"),
        ("excel_serial.csv", "look like a spreadsheet's days"),
        ("dst_spring.csv", "jump over 2026-03-08 02:00"),
    ],
)
def test_an_impossible_clock_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        read(CLOCKS / name)


def test_a_zero_among_the_times_of_a_monotonic_clock(tmp_path):
    with pytest.raises(InputError, match="line 3: the span from 0 would last"):
        read(write_spans(tmp_path / "log.csv", "a,exec,500000,500001", "b,exec,0,500002"))


def test_iterations_on_a_real_clock(db, command):
    audited = command("audit", CLOCKS / "real_iter.csv", "--json")
    assert (audited["concurrency"], audited["profile"]["train_seconds"]) == (8, 30)
    assert audited["tax"] == pytest.approx(3.3 / 40)


@pytest.mark.parametrize(
    "rows",
    [
        ["r,startup,0,2", "r,model,2,2000", "r,exec,2000,2001"],
        ["r,startup,1790000000,1790002400", "r,model,1790002400,1790009100"],
        ["r,startup,46100.0,46100.01", "r,model,46100.01,46107"],
        ["r,exec,2026-03-08T01:59:58Z,2026-03-08T03:00:00Z"],
        ["r,exec,2026-03-10 01:59:58,2026-03-10 03:00:00"],
        # The hour is there, so this clock did not skip it.
        ["r,exec,2026-03-08 01:59:58,2026-03-08 03:00:00", "s,exec,2026-03-08 02:30:00,2026-03-08 02:30:01"],
    ],
)
def test_a_slow_or_unusual_clock_is_read(tmp_path, rows):
    rollouts, skipped = read(write_spans(tmp_path / "log.csv", *rows))
    assert (len(rollouts), skipped) == (len({row[0] for row in rows}), [])


@pytest.mark.parametrize("second_start", [0.2, 1790000000])
def test_files_that_each_have_their_own_clock(tmp_path, db, command, second_start):
    def write(column):
        header = f"rollout,phase,start,end,{column}"
        write_spans(tmp_path / "1.csv", "a,exec,0,5,1", header=header)
        write_spans(tmp_path / "2.csv", f"b,exec,{second_start},{second_start + 5},2", header=header)
        return tmp_path

    audited = command("audit", write("task"), "--json")
    assert (audited["concurrency"], audited["total_seconds"]) == (None, 10)
    with pytest.raises(InputError, match=r"between .* is unknown"):
        read(write("iteration"))


def test_rollouts_that_each_count_from_zero_are_not_said_to_run_at_once(tmp_path, db, command):
    audited = command("audit", write_spans(tmp_path / "log.csv", "a,exec,0,5", "b,exec,0,7"), "--json")
    assert (audited["concurrency"], audited["total_seconds"]) == (None, 12)


def test_a_trial_in_local_time_across_a_clock_change_is_named(tmp_path):
    write_trial(tmp_path, "a")
    never = dict.fromkeys(("environment_setup", "agent_setup", "agent_execution", "agent_result", "verifier"))
    write_trial(
        tmp_path, "b", turns=(), started_at="2026-03-29T01:59:50", finished_at="2026-03-29T03:00:10", **never
    )
    [_], [skipped] = read(tmp_path)
    assert "jump over 2026-03-29 02:00" in skipped


def test_a_rollout_of_any_format_that_lasts_years_is_named(tmp_path):
    write_trial(tmp_path, "a")
    write_trial(tmp_path, "b", finished_at=moment(1e8))
    [rollout], [skipped] = read(tmp_path)
    assert rollout.name == "a"
    assert "b would last" in skipped
