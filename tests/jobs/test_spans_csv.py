import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from measurements.errors import InputError
from measurements.jobs.overlaps import Event, end_to_end
from measurements.jobs.rollout import PHASES
from tests.support.logs import commands_in, read, seconds_in, write_spans

EXPECTED = {"startup": 1.5, "model": 4, "exec": 1, "unknown": 1.5, "teardown": 2}
CLEAN = "rollout,phase,start,end\na,startup,0,1.5\na,model,1.5,5.5\na,exec,5,6.5\na,teardown,8,10\n"


def dated(spell):
    rows = [line.split(",") for line in CLEAN.splitlines()[1:]]
    return "rollout,phase,start,end\n" + "".join(
        f"{name},{phase},{spell(float(start))},{spell(float(end))}\n" for name, phase, start, end in rows
    )


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffLast night\r\n\r\n"
        + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
        + ";;;\r\n",
        CLEAN.upper().replace(",", "\t"),
        dated(lambda seconds: f"2026-03-01T12:00:{seconds:04.1f}Z"),
        dated(lambda seconds: f"2026-03-01 12:00:{seconds:04.1f}"),
        dated(
            lambda seconds: f"2026-03-01T{12 + int(seconds) % 2}:00:{seconds:04.1f}+0{int(seconds) % 2}:00"
        ),
        dated(lambda seconds: 1772366400 + seconds),
    ],
)
def test_every_spelling_gives_the_same_times(tmp_path, text):
    (tmp_path / "log").write_bytes(text.encode())
    [rollout], skipped = read(tmp_path / "log")
    assert (seconds_in(rollout), rollout.total, skipped) == (EXPECTED, 10, [])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,thinking,0,1", "line 2: unknown phase 'thinking'"),
        ("a,exec,2,1", "is before start"),
        (",exec,1,2", "rollout is blank"),
        ("a,exec,0,2026-03-01T12:00:00Z", "some times are dates"),
        ("a,exec,2026-03-01T12:00:00,2026-03-01T12:00:01Z", "some have none"),
        ("a,exec,3/25/2026 12:00,3/25/2026 12:01", "lost its seconds"),
        ("a,exec,1.77237E+09,1.77237E+09", "lost its seconds"),
        ("a,exec,1772366400000,1772366401000", "milliseconds"),
        ("a,exec,01/02/2026 12:00:01,01/02/2026 12:00:02", "day first or month first"),
        ("a,exec,about 0,1", "is not a time"),
        ("a,exec,1,nan", "not a finite number"),
    ],
)
def test_a_wrong_or_ambiguous_row_is_refused(tmp_path, row, cause):
    with pytest.raises(InputError, match=cause):
        read(write_spans(tmp_path / "log.csv", row))


def test_optional_columns_and_a_span_that_has_not_ended(tmp_path):
    header = "rollout,phase,start,end,backend,iteration,command,failed"
    rows = "a,startup,0,1,modal,1,,", "a,exec,1,2e+00,Modal.,,'=1+1,TRUE", "a,startup,5,6,,2,,0", "a,model,6,"
    [first, second], [skipped] = read(write_spans(tmp_path / "log.csv", *rows, header=header))
    assert (first.backend, first.iteration, commands_in(first), first.lost) == ("modal", "1", ["=1+1"], True)
    assert (second.backend, second.iteration, second.total, second.lost) == ("modal", "2", 1, False)
    assert "line 5: the span has no end" in skipped


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 10), st.sampled_from(list(PHASES))), max_size=8))
def test_each_moment_counts_once_and_no_command_is_lost(drawn):
    events = [Event(start, start + length, phase, f"c{n}") for n, (start, length, phase) in enumerate(drawn)]
    spans = end_to_end(events, 0, 30)
    with_model = {
        second for each in events if each.phase == "model" for second in range(each.start, each.end)
    }
    assert sum(span.seconds or 0 for span in spans) == 30
    assert sum(span.seconds or 0 for span in spans if span.phase == "model") == len(with_model)
    assert sorted(span.command for span in spans if span.command) == sorted(each.command for each in events)


def test_a_last_line_that_is_still_being_written_is_skipped(tmp_path):
    (tmp_path / "log.csv").write_text(f"{CLEAN}b,exec,10,1")
    [rollout], [skipped] = read(tmp_path / "log.csv")
    assert seconds_in(rollout) == EXPECTED
    assert "line 6" in skipped
