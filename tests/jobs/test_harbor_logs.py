"""Harbor's trials and their ATIF trajectories."""

import json

import pytest

from measurements.errors import InputError
from tests.support.logs import (
    agent_step,
    commands_in,
    moment,
    only,
    read,
    seconds_in,
    trajectory,
    write_json,
    write_lost_trial,
    write_trial,
)

USUAL = {"startup": 2, "setup": 1, "model": 8, "exec": 2, "unknown": 2, "verify": 4, "teardown": 1}


def with_steps(tmp_path, steps, agent="terminus-2", **more):
    write_trial(tmp_path, "a")
    write_json(tmp_path / "a/agent/trajectory.json", trajectory(steps, agent, **more))


@pytest.mark.parametrize("named", [".", "a", "a/result.json"])
def test_a_trial_is_found_from_its_job_its_folder_or_its_file(tmp_path, named):
    write_trial(tmp_path, "a")
    write_json(tmp_path / "result.json", {"n_total_trials": 1})
    rollout = only(tmp_path / named)
    assert (seconds_in(rollout), rollout.total, rollout.turns) == (USUAL, 20, 2)
    assert (commands_in(rollout), rollout.backend, rollout.reward) == (["ls", "make test"], "docker", 1)


def test_the_jobs_own_result_points_to_its_folder(tmp_path):
    with pytest.raises(InputError, match="audit the folder"):
        read(write_json(tmp_path / "result.json", {"n_total_trials": 1}))


def test_time_that_is_not_the_models_is_unknown_and_not_the_commands(tmp_path):
    with_steps(tmp_path, [agent_step(command="ls")], "scripted")
    assert seconds_in(only(tmp_path)) == {k: v for k, v in USUAL.items() if k != "exec"} | {"unknown": 4}


def test_an_agent_with_no_model_spends_its_time_in_commands(tmp_path):
    write_trial(tmp_path, "a", agent_info={"name": "oracle"})
    assert seconds_in(only(tmp_path)) == {"startup": 2, "setup": 1, "exec": 12, "verify": 4, "teardown": 1}


TYPED = [{"keystrokes": "ls\n", "duration": 0.5}, {"keystrokes": "C-c"}]


@pytest.mark.parametrize(
    "steps",
    [
        [agent_step("bash_command", **each) for each in TYPED],
        [{"source": "agent", "message": f"Here: {json.dumps({'commands': TYPED})} That is all."}],
        [
            {
                "source": "agent",
                "message": '<keystrokes duration="0.5">ls\n</keystrokes><keystrokes>C-c</keystrokes>',
            }
        ],
    ],
)
def test_terminus_sleeps_are_not_the_environments(tmp_path, steps):
    unparsed = {"results": [{"content": "Previous response had parsing errors"}]}
    not_run = {"source": "agent", "message": json.dumps({"commands": TYPED}), "observation": unparsed}
    with_steps(tmp_path, [*steps, not_run])
    rollout = only(tmp_path)
    assert (seconds_in(rollout)["sleep"], seconds_in(rollout)["unknown"]) == (1.5, 2.5)
    assert (commands_in(rollout), rollout.keeps_shell, "exec" in rollout.seconds()) == (["ls"], True, False)


def test_a_sleep_that_was_cut_short_does_not_outlast_the_agent(tmp_path):
    with_steps(tmp_path, [agent_step("bash_command", keystrokes="make\n", duration=60)])
    rollout = only(tmp_path)
    assert (seconds_in(rollout)["model"], seconds_in(rollout)["sleep"]) == (8, 4)
    assert sum(rollout.seconds().values()) == pytest.approx(rollout.total)


def test_a_chain_of_trajectories_is_read_once_and_an_editor_is_no_shell(tmp_path):
    first = [agent_step(command="one"), agent_step("str_replace_editor", command="create")]
    with_steps(tmp_path, first, "openhands", continued_trajectory_ref="../../trajectory.cont-1.json")
    later = [agent_step(command="one") | {"is_copied_context": True}, agent_step(command="two")]
    looping = trajectory(later, continued_trajectory_ref="trajectory.json")
    write_json(tmp_path / "a/agent/trajectory.cont-1.json", looping)
    for path in (tmp_path, tmp_path / "a/agent"):
        [rollout], _ = read(path)
        assert (commands_in(rollout), rollout.turns) == (["one", "two"], 3)


def test_mini_swe_agents_own_times_are_used_inside_a_trial(tmp_path):
    with_steps(tmp_path, [], "mini-swe-agent")
    result = tmp_path / "a/result.json"
    write_json(result, json.loads(result.read_text()) | {"agent_result": None})
    reply = {"role": "assistant", "extra": {"timestamp": 100, "actions": [{"command": "ls"}]}}
    messages = [reply, {"role": "user", "extra": {"timestamp": 103}}]
    write_json(tmp_path / "a/agent/mini-swe-agent.trajectory.json", {"messages": messages})
    assert seconds_in(only(tmp_path))["exec"] == 3


@pytest.mark.parametrize("changes", [{"verifier": None}, {"verifier_environment_mode": "separate"}])
def test_teardown_is_known_only_after_a_verifier_in_the_same_sandbox(tmp_path, changes):
    write_trial(tmp_path, "a", **changes)
    assert "teardown" not in only(tmp_path).seconds()


def test_each_step_of_a_task_counts(tmp_path):
    def step(name, at):
        times = {"agent_execution": (at, at + 3), "verifier": (at + 3, at + 5)}
        return {"step_name": name} | {
            phase: {"started_at": moment(start), "finished_at": moment(end)}
            for phase, (start, end) in times.items()
        }

    write_trial(
        tmp_path, "a", step_results=[step("one", 3), step("two", 14)], agent_execution=None, verifier=None
    )
    write_json(tmp_path / "a/steps/two/agent/trajectory.json", trajectory([agent_step(command="ls")]))
    rollout = only(tmp_path)
    assert seconds_in(rollout) == {"startup": 2, "setup": 1, "unknown": 12, "verify": 4, "teardown": 1}
    assert commands_in(rollout) == ["ls"]


@pytest.mark.parametrize(
    ("error", "lost"), [("AgentTimeoutError", False), ("RateLimitError", False), ("DaytonaError", True)]
)
def test_only_the_environments_errors_lose_a_rollout(tmp_path, error, lost):
    write_trial(tmp_path, "a", exception_info={"exception_type": error}, verifier_result=None)
    assert (only(tmp_path).failure, only(tmp_path).lost) == (error, lost)


def test_a_broken_or_running_trial_is_listed_and_the_rest_is_read(tmp_path):
    for name in ("whole", "running", "cut", "backwards", "no-trajectory"):
        write_trial(tmp_path, name, **{"finished_at": moment(3)} if name == "backwards" else {})
    write_lost_trial(tmp_path, "crashed")
    (tmp_path / "running/result.json").unlink()
    (tmp_path / "cut/result.json").write_text('{"trial_name": "cu')
    (tmp_path / "no-trajectory/agent/trajectory.json").write_bytes(b"\xff\xfe\xfd")
    rollouts, skipped = read(tmp_path)
    assert {each.name: each.lost for each in rollouts} == {
        "whole": False,
        "crashed": True,
        "no-trajectory": False,
    }
    causes = ("did the clock change", "not valid JSON", "trajectory.json", "still running")
    assert [cause in reason for cause, reason in zip(causes, skipped, strict=True)] == [True] * 4


@pytest.mark.parametrize("zone", ["", "+08:00"])
def test_any_one_zone_or_none_gives_the_same_times(tmp_path, zone):
    path = write_trial(tmp_path, "a")
    path.write_text(path.read_text().replace('Z"', f'{zone}"'))
    assert seconds_in(only(tmp_path)) == USUAL


def test_times_with_and_without_zones_are_not_mixed(tmp_path):
    write_trial(tmp_path, "a", finished_at=moment(20).removesuffix("Z"))
    with pytest.raises(InputError, match="some times have a time zone and some have none"):
        read(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it(tmp_path, encoding):
    path = write_trial(tmp_path, "a")
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert seconds_in(only(path)) == USUAL


def test_numbers_written_as_text(tmp_path):
    metadata = {"api_request_times_msec": ["3000", "5000"]}
    write_trial(tmp_path, "a", verifier_result={"rewards": {"r": "0.5"}}, agent_result={"metadata": metadata})
    assert (seconds_in(only(tmp_path)), only(tmp_path).reward) == (USUAL, 0.5)
