"""A spans CSV whose last line may be half written."""

from pathlib import Path

import pytest

from measurements.errors import InputError
from tests.support.logs import read

GROWING = Path(__file__).with_name("failing") / "growing"


@pytest.mark.parametrize(
    ("name", "total", "line"),
    [("cut_cmd.csv", 5, 3), ("cut_quote.csv", 5, 3), ("cut_utf8.csv", 5, 3), ("cut_end2.csv", 9, 4)],
)
def test_the_other_rows_are_read_and_the_line_is_named(name, total, line):
    [rollout], [skipped] = read(GROWING / name)
    assert rollout.total == total
    assert f"line {line}: it may be half written" in skipped


@pytest.mark.parametrize(
    "text",
    [
        'rollout,phase,start,end,command\nré,model,0,5,\nré,exec,5,16,"echo é,\nls"\nré,exec,16,127,ls -l\n',
        "rollout,command,phase,start,end\r\nr,,model,0.125,5.125\r\nr,ls,exec,5.125,16.375\r\n",
        "rollout,phase,start,end,exit_code\nr,model,0,5,\nr,exec,5,6,0\nr,exec,6,7,127\n",
    ],
)
def test_wherever_a_file_is_cut_only_whole_rows_are_read(tmp_path, text):
    path, content = tmp_path / "log.csv", text.encode()
    path.write_bytes(content)
    [whole], _ = read(path)
    second_row = content.index(b"\n", content.index(b"\n") + 1) + 1
    for size in range(second_row, len(content)):
        path.write_bytes(content[:size])
        [rollout], skipped = read(path)
        assert rollout.spans == whole.spans[: len(rollout.spans)], content[:size]
        assert skipped or content[size - 1] in b"\r\n" or content[size] in b"\r\n", content[:size]


@pytest.mark.parametrize(
    "text",
    [
        "rollout,phase,start,end\nr,model,0,5.5\nr,exec,5.5,10.0",
        "rollout,phase,start,end\nr,model,1790000000,1790000005\nr,exec,1790000005,1790000010",
        "rollout,phase,start,end\nr,exec,2026-03-01T12:00:00Z,2026-03-01T12:00:10Z",
        "rollout,start,end,phase\nr,0,5,model\nr,5,10,exec",
        "rollout,phase,start,end,command\nr,exec,0,5,ls\nr,teardown,5,10,",
        'rollout,phase,start,end,command\nr,model,0,5,\nr,exec,5,10,"echo a, b"',
        "rollout,phase,start,end,backend\nr,model,0,5,modal\nr,exec,5,10,modal",
        "rollout,phase,start,end,exit_code\nr,model,0,5,\nr,exec,5,10,0",
        "rollout,phase,start,end,note\nr,model,0,5,\nr,exec,5,10,anything",
        "rollout,phase,start,end\nr,model,0,5\nr,exec,5,10\n,,,",
    ],
)
def test_a_last_line_that_only_lacks_its_line_break_is_read(tmp_path, text):
    (tmp_path / "log.csv").write_text(text)
    [rollout], skipped = read(tmp_path / "log.csv")
    assert (rollout.total, skipped) == (10, [])


def test_a_stray_quote_above_other_rows_is_no_unfinished_line(tmp_path):
    (tmp_path / "log.csv").write_text(
        'rollout,phase,start,end,command\nr,model,0,1\nr,exec,1,2,"ls\nr,model,2,3\n'
    )
    with pytest.raises(InputError, match="line 3: a quote is misplaced"):
        read(tmp_path / "log.csv")
