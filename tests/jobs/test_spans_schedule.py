"""A spans CSV's groups, its waits for a slot, its training, and commands that overlap."""

import pytest

from measurements.errors import InputError
from measurements.jobs.logs import Logs
from tests.support.logs import read, write_spans

HEADER = "rollout,phase,start,end,iteration,group,command"


def figures(rollouts):
    return sorted((each.name, each.queued, each.started, each.total) for each in rollouts)


def test_the_wait_for_a_slot_is_no_part_of_a_rollouts_own_time(tmp_path):
    rows = ("a,queue,0,0", "a,model,0,4", "b,queue,0,4", "b,model,4,9", "c,queue,0,9", "d,model,9,10")
    rollouts, [skipped] = read(write_spans(tmp_path / "log.csv", *rows))
    assert figures(rollouts) == [("a", 0, 0, 4), ("b", 4, 4, 5), ("d", None, 9, 1)]
    assert "still waiting for a slot: 1" in skipped


def test_the_waits_may_be_in_a_file_of_their_own(tmp_path):
    write_spans(tmp_path / "trainer.csv", "a,queue,100,102", "b,queue,100,106")
    write_spans(tmp_path / "sandboxes.csv", "a,startup,102,106", "b,startup,106,107")
    assert figures(read(tmp_path)[0]) == [("a", 2, 102, 4), ("b", 6, 106, 1)]


@pytest.mark.parametrize("iterations", [("", ""), ("1", "2")])
def test_a_name_that_comes_again_takes_its_own_wait(tmp_path, iterations):
    rows = []
    for at, iteration in zip((0, 50), iterations, strict=True):
        rows += [f"a,queue,{at},{at + 3 + at / 10}", f"a,startup,{at + 3 + at / 10},{at + 9},{iteration}"]
        rows += [f"a,teardown,{at + 9},{at + 10}"]
    rollouts, _ = read(write_spans(tmp_path / "log.csv", *rows, header=HEADER))
    assert figures(rollouts) == [("a", 3, 3, 7), ("a", 8, 58, 2)]


def test_groups_tell_rollouts_of_one_name_apart(tmp_path):
    rows = ("0,model,0,4,1,x", "0,model,0,5,1,y", "0,exec,5,6,1,y")
    rollouts, _ = read(write_spans(tmp_path / "log.csv", *rows, header=HEADER))
    assert [(each.group, each.total) for each in rollouts] == [("x", 4), ("y", 6)]


def test_a_train_row_needs_only_its_iteration(tmp_path):
    write_spans(tmp_path / "rollouts.csv", "a,model,100,104,1", header=HEADER)
    write_spans(tmp_path / "trainer.csv", ",train,104,106,1.0", "trainer,Train,107,110,1", header=HEADER)
    logs = Logs([tmp_path])
    assert ([each.name for each in logs.rollouts()], logs.training) == (["a"], {"1": (104, 110)})
    with pytest.raises(InputError, match="line 3: a train row requires its iteration"):
        read(write_spans(tmp_path / "log.csv", "a,model,0,4,1", ",train,4,6,", header=HEADER))


def test_the_rollouts_of_a_single_step_may_all_begin_at_0(tmp_path):
    rollouts, _ = read(write_spans(tmp_path / "log.csv", "a,model,0,4,1", "b,model,0,5,1", header=HEADER))
    assert [each.started for each in rollouts] == [0, 0]


def test_commands_that_overlap_keep_their_own_lengths(tmp_path):
    rows = ("a,exec,0,3,,,ls", "a,exec,1,20,,,pytest", "a,model,10,12", "a,exec,14,15,,,cat")
    [rollout], _ = read(write_spans(tmp_path / "log.csv", *rows, header=HEADER))
    lengths = {span.command: span.length or span.seconds for span in rollout.spans if span.command}
    assert (lengths, rollout.seconds()) == ({"ls": 3, "pytest": 19, "cat": 1}, {"exec": 18, "model": 2})
