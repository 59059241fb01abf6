"""Which rows of a spans CSV are one rollout. None is dropped or merged without a word."""

import shutil
from pathlib import Path

import pytest

from measurements.errors import InputError
from measurements.jobs.rollout import key_of
from tests.support.logs import commands_in, read, write_spans, write_trial

IDENTITY = Path(__file__).with_name("failing") / "identity"


def life(name, at, more=""):
    times = (("startup", 0, 2), ("model", 2, 9), ("teardown", 9, 10))
    return [f"{name},{phase},{at + start},{at + end}{more}" for phase, start, end in times]


def totals(*paths):
    return [each.total for each in read(*paths)[0]]


@pytest.mark.parametrize(
    ("name", "rollouts", "tax", "concurrency", "note"),
    [
        ("perfile", 32, 64 / 104, None, "do not seem to share one clock"),
        ("grpo_names.csv", 16, 0.33, 16, ""),
        ("split", 1, 0.2, 1, "were joined, for 1 of"),
        ("reused_step_col.csv", 64, 0.33, 8, "64 of the rollouts share a name"),
        ("mixed_iter.csv", 1, 0.3, 1, ""),
        ("iter_last_only.csv", 1, 0.3, 1, ""),
    ],
)
def test_names_that_are_reused_or_shared(db, command, name, rollouts, tax, concurrency, note):
    audited = command("audit", IDENTITY / name, "--json")
    assert (audited["rollouts"], audited["tax"]) == (rollouts, pytest.approx(tax))
    assert (audited["concurrency"], audited["skipped"]) == (concurrency, [])
    assert note in " ".join(audited["notes"])


def test_workers_that_reuse_names_even_if_their_files_are_joined(tmp_path):
    workers = sorted((IDENTITY / "same_names").iterdir())
    (tmp_path / "all.csv").write_bytes(b"".join(each.read_bytes() for each in workers))
    for path in (IDENTITY / "same_names", tmp_path / "all.csv"):
        rollouts, skipped = read(path)
        assert (len({each.key for each in rollouts}), skipped) == (24, [])


def test_rows_of_two_rollouts_that_nothing_tells_apart_are_refused(tmp_path):
    with pytest.raises(InputError, match="line 2: two rollouts named 'r' run at the same time"):
        read(write_spans(tmp_path / "log.csv", *life("r", 0), *life("r", 0.5)))
    rows = *life("r", 0, ",a"), *life("r", 0, ",b")
    assert totals(write_spans(tmp_path / "log.csv", *rows, header="rollout,phase,start,end,rollout_id")) == [
        10,
        10,
    ]


def test_repeated_rows_and_copied_files_count_once_and_are_named(tmp_path):
    [rollout], [skipped] = read(IDENTITY / "dup_cmd.csv")
    assert (commands_in(rollout), rollout.turns) == (["echo x >> f"], 1)
    assert skipped.endswith("rows that repeat another row exactly: 2")
    write_spans(tmp_path / "a.csv", *life("r", 0)[:2])
    write_spans(tmp_path / "b.csv", *life("r", 0))
    [rollout], [skipped] = read(tmp_path, tmp_path / "a.csv")
    assert (rollout.total, rollout.is_joined) == (10, False)
    assert skipped.endswith("b.csv: rollouts that are copies of others, and are counted once: 1")


def test_a_copied_trial_or_step_is_named(tmp_path):
    write_trial(tmp_path / "job", "a")
    shutil.copytree(tmp_path / "job", tmp_path / "later")
    [_], [skipped] = read(tmp_path)
    assert "later/a/result.json" in skipped
    line = '{"step": 1, "data": {"timing_s/step": 9, "timing_s/gen": 5}}\n'
    (tmp_path / "verl.jsonl").write_text(2 * line)
    [_], [skipped] = read(tmp_path / "verl.jsonl")
    assert "step 1 is a copy" in skipped


@pytest.mark.parametrize(
    ("columns", "rows", "expected"),
    [
        # The verifier has a sandbox of its own.
        ("", [*life("r", 0), "r,startup,10,11", "r,verify,11,15"], [15]),
        # Each command has a sandbox of its own.
        ("", ["r,model,0,1", *life("r", 1), *life("r", 11)], [21]),
        # A sandbox is replaced in mid-episode.
        ("", [*life("r", 0)[:2], "r,startup,9,10", "r,model,10,12"], [12]),
        # The model is called twice at once.
        ("", [*life("r", 0), "r,model,3,4"], [10]),
        ("", [*life("r", 0)[:2], *life("r", 40)[:2]], [9, 9]),
        (",step", ["r,model,0,1,1", "r,exec,1,2,1", "r,model,2,3,2"], [3]),
        (",backend", ["r,model,0,1,", "r,startup,1,2,modal", "r,model,2,3,"], [3]),
        (",iteration", [*life("r", 0)[:2], "r,exec,9,10,1", *life("r", 10)[:2], "r,exec,19,20,2"], [10, 10]),
        (",iteration,task", ["r,exec,0,2,1,a", "r,exec,1,3,2,b", "r,model,2,5,1,", "r,model,3,7,2,"], [5, 6]),
        (",rollout_id", [*life("r", 0, ",a"), *life("r", 20, ",a")], [30]),
        # The sandbox starts only at the first command.
        ("", ["r,model,0,1", *life("r", 1), "r,model,40,41", *life("r", 41)], [11, 11]),
        # The image is pulled, and a little later the sandbox is created.
        ("", ["r,startup,0,5", *life("r", 7)], [17]),
        # The model is not logged, so its time is silence.
        ("", ["r,exec,0,1", "r,exec,300,301"], [301]),
        # A header before each batch of rows.
        ("", ["r,model,0,1", "rollout,phase,start,end", "r,model,5,6"], [6]),
    ],
)
def test_one_name_in_one_file(tmp_path, columns, rows, expected):
    assert (
        totals(write_spans(tmp_path / "log.csv", *rows, header=f"rollout,phase,start,end{columns}"))
        == expected
    )


def test_each_use_of_a_name_keeps_its_own_outcome(tmp_path):
    rows = "r,startup,0,5,true,0", *life("r", 40, ",,1")
    rollouts, _ = read(
        write_spans(tmp_path / "log.csv", *rows, header="rollout,phase,start,end,failed,reward")
    )
    assert [(each.lost, each.reward) for each in rollouts] == [(True, 0), (False, 1)]


def test_a_column_of_training_steps_under_another_name_is_refused(tmp_path):
    rows = [f"r,model,{40 * step + at},{40 * step + at + 1},{step}" for step in (0, 1) for at in (0, 2)]
    with pytest.raises(InputError, match="another global_step; rename that column to iteration"):
        read(write_spans(tmp_path / "log.csv", *rows, header="rollout,phase,start,end,global_step"))


def test_one_name_in_several_files(tmp_path):
    write_spans(tmp_path / "1.csv", *life("continued", 5)[:1], "again,model,5,9")
    write_spans(tmp_path / "2.csv", *life("continued", 5)[1:], "again,model,50,53")
    assert totals(tmp_path) == [10, 4, 3]
    write_spans(tmp_path / "3.csv", "continued,startup,5,6")
    with pytest.raises(InputError, match="fit several rollouts"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("columns", "files", "cause"),
    [
        ("", [["r,model,0,8", "r,exec,8,10", "r,model,300,308", "r,exec,308,310"]], "silent for so long"),
        (",backend", [["r,startup,0,2,docker", "r,model,2,9,vllm", "r,exec,9,10,docker"]], "another backend"),
        (",iteration", [["r,startup,0,2,4", "r,model,2,9,4", "r,exec,9,10,5"]], "changes its iteration"),
        ("", [["r,exec,9,10", "r,teardown,10,11"], ["r,model,3602,3609"]], "at different times"),
        (
            "",
            [
                ["r,startup,0,2", "r,teardown,9,10", "r,startup,300,302", "r,teardown,309,310"],
                ["r,model,2,9", "r,model,302,309"],
            ],
            "is the name of several",
        ),
    ],
)
def test_rows_that_may_be_one_rollout_or_several_are_refused(tmp_path, columns, files, cause):
    for number, rows in enumerate(files):
        write_spans(tmp_path / f"{number}.csv", *rows, header=f"rollout,phase,start,end{columns}")
    with pytest.raises(InputError, match=cause):
        read(tmp_path)


@pytest.mark.parametrize(
    "graded", [["r,verify,15,25"], ["r,startup,11,12", "r,verify,12,24", "r,teardown,24,25"]]
)
def test_a_verifier_in_a_file_of_its_own_joins_its_rollout(tmp_path, graded):
    write_spans(tmp_path / "agent.csv", *life("r", 0))
    write_spans(tmp_path / "grader.csv", *graded)
    assert totals(tmp_path) == [25]


def test_a_timeout_that_is_alike_in_each_steps_file_is_no_copy(tmp_path):
    for step in range(3):
        write_spans(tmp_path / f"{step}.csv", "a,startup,0,30", "b,startup,0,2", f"b,model,2,{10 + step}")
    assert totals(tmp_path) == [30, 10, 30, 11, 30, 12]


def test_keys_are_those_of_earlier_releases_and_stay_as_the_log_grows(tmp_path):
    header = "rollout,phase,start,end,iteration,task"
    rows = ["r,startup,0,2,,a", "r,model,2,9,1,a", "r,startup,0,3,1,b", "r,startup,0,4,1,c"]
    keys = [key_of("spans CSV", "r", "", "", 0.0)]
    for count in range(1, 5):
        now = [each.key for each in read(write_spans(tmp_path / "log.csv", *rows[:count], header=header))[0]]
        assert now[: len(keys)] == keys
        keys = now
    assert len(set(keys)) == 3


def test_namesakes_have_the_same_keys_in_a_folder_and_in_its_archives(tmp_path):
    (tmp_path / "job/two").mkdir(parents=True)
    write_spans(tmp_path / "job/log.csv", "a,startup,5,6")
    write_spans(tmp_path / "job/two/log.csv", "a,startup,5,7")
    contents = shutil.make_archive(tmp_path / "job", "zip", tmp_path / "job")
    folder = shutil.make_archive(tmp_path / "job", "gztar", tmp_path, "job")
    keys = [each.key for each in read(tmp_path / "job")[0]]
    assert len(set(keys)) == 2
    for paths in ([Path(contents)], [Path(folder)], sorted((tmp_path / "job").iterdir())):
        assert [each.key for each in read(*paths)[0]] == keys
