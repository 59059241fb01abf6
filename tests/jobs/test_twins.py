"""Two rollouts never share a key, and a copy of one counts once."""

import shutil
from pathlib import Path

import pytest

from measurements.jobs.rollout import key_of
from tests.support.logs import agent_step, moment, read, trajectory, write_json, write_trial

LOST8 = Path(__file__).parent / "failing/identity/lost8"


def keys_in(*paths):
    return sorted(each.key for each in read(*paths)[0])


def test_samples_that_never_started_each_count(db, command):
    audit = command("audit", LOST8, "--json")
    assert (audit["lost"], audit["rollouts"]) == (8, 9)


def test_they_have_the_same_keys_however_they_are_named_and_a_copy_adds_none(tmp_path):
    run = shutil.copytree(LOST8, tmp_path / "runs/first")
    keys = keys_in(run)
    inside = Path(shutil.make_archive(tmp_path / "inside", "gztar", run))
    around = Path(shutil.make_archive(tmp_path / "around", "zip", run.parent))
    shutil.copytree(run, tmp_path / "runs/backup")
    assert len(set(keys)) == 9
    for paths in ([inside], [around], run.iterdir(), [run, run / "sample3"], [around, run], [run.parent]):
        assert keys_in(*paths) == keys
    shutil.copytree(run / "sample0", run / "a-later-sample")
    assert set(keys_in(run)) > set(keys)


def in_harbor(path, variant):
    write_trial(path, "a", at=variant, id="")


def in_atif(path, variant):
    write_json(path / "agent/trajectory.json", trajectory([agent_step(command=f"echo {variant}")]))


def in_inspect(path, variant):
    header = {"task": "t", "run_id": "r", "model": f"model-{variant}"}
    samples = [{"id": 1, "events": [{"event": "model", "timestamp": moment(0), "completed": moment(1)}]}]
    write_json(path / "log.json", {"version": 2, "eval": header, "samples": samples})


def in_mini_swe_agent(path, variant):
    messages = [{"role": "assistant", "content": f"Thought {variant}\n```bash\nls\n```"}]
    write_json(path / "a.traj.json", {"messages": messages, "info": {}})


def in_swe_agent(path, variant):
    steps = [{"action": "ls", "execution_time": 0.5}, {"action": "make", "execution_time": 1 + variant}]
    write_json(path / "a.traj", {"trajectory": steps, "info": {}})


@pytest.mark.parametrize("write", [in_harbor, in_atif, in_inspect, in_mini_swe_agent, in_swe_agent])
def test_workers_that_reuse_a_name(tmp_path, write):
    write(tmp_path / "worker0", 0)
    alone = keys_in(tmp_path)
    for name, variant in (("worker1", 1), ("worker2", 2), ("worker2-copy", 2)):
        write(tmp_path / name, variant)
    assert len(set(keys := keys_in(tmp_path))) == len(keys) == 3
    assert set(alone) < set(keys)


def test_a_trajectory_with_no_times_has_one_key_wherever_it_is(tmp_path):
    in_atif(tmp_path / "trial", 0)
    archive = Path(shutil.make_archive(tmp_path / "packed", "gztar", tmp_path / "trial/agent"))
    assert (
        keys_in(archive) == keys_in(tmp_path / "trial") == [key_of("ATIF", "s", ("agent", "trajectory.json"))]
    )


def test_a_rollout_that_has_grown_is_no_twin_of_itself(tmp_path):
    messages = [{"role": "assistant", "extra": {"timestamp": 1_790_000_000 + n}} for n in range(3)]
    for count in (2, 3):
        write_json(tmp_path / f"{count}/a.traj.json", {"messages": messages[:count], "info": {}})
    assert keys_in(tmp_path) == keys_in(tmp_path / "2") == keys_in(tmp_path / "3")


@pytest.mark.parametrize(
    "document",
    [
        {"trajectory": [{"action": "ls"}], "info": {}},
        {"messages": [{"role": "system"}, {"role": "user"}], "info": {"exit_status": ""}},
    ],
)
def test_a_running_rollout_whose_key_would_change_waits_for_its_end(tmp_path, document):
    write_trial(tmp_path, "a")
    write_json(tmp_path / "running.traj", document)
    rollouts, [reason] = read(tmp_path)
    assert (len(rollouts), "still running" in reason) == (1, True)


def test_a_rollout_names_its_run_where_the_log_does(tmp_path):
    write_trial(tmp_path, "a", config={"job_id": "job"})
    write_trial(tmp_path, "b")
    for name, ids in (("c", {"run_id": "run"}), ("d", {"run_id": "retry", "eval_set_id": "set"})):
        log = {"version": 2, "eval": {"task": name, **ids}, "samples": [{"id": 1}]}
        write_json(tmp_path / name / "log.json", log)
    assert [each.run for each in read(tmp_path)[0]] == [
        key_of("job"),
        "",
        key_of("run"),
        key_of("set"),
    ]
