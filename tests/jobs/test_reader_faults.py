"""What the tools write when a rollout is retried, resumed, regraded, judged, timed out or never started."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from measurements.errors import InputError
from measurements.jobs.logs import Logs
from tests.support.logs import (
    agent_step,
    commands_in,
    moment,
    only,
    read,
    seconds_in,
    trajectory,
    write_json,
    write_trial,
)

FAILING = Path(__file__).parent / "failing"
IN_1970 = "1970-01-01T00:00:00Z"


def retried_in(*paths):
    logs = Logs(paths)
    list(logs.rollouts())
    return logs.skipped.retried


def timing(start, end):
    return {"started_at": moment(start), "finished_at": moment(end)}


def test_a_regrade_spends_no_time_in_the_model(tmp_path):
    rollout = only(FAILING / "harbor/regrade")
    assert (seconds_in(rollout), rollout.turns) == ({"verify": 20}, 0)
    # Its steps keep the times of the trial that it regrades.
    steps = [{"step_name": "one", "agent_execution": timing(-90, -80), "verifier": timing(0, 20)}]
    never = dict.fromkeys(("environment_setup", "agent_setup", "agent_execution", "verifier"))
    write_trial(tmp_path, "a", config={"source_trial": {"action": "regrade"}}, step_results=steps, **never)
    write_json(tmp_path / "a/steps/one/agent/trajectory.json", trajectory([agent_step(command="ls")]))
    assert (seconds_in(only(tmp_path)), commands_in(only(tmp_path))) == ({"verify": 20}, [])


def test_a_resumed_sessions_turns_count_once_and_a_new_sessions_all_count(tmp_path):
    rollout = only(FAILING / "harbor/resume")
    assert (rollout.turns, commands_in(rollout)) == (6, [f"echo {n}" for n in range(6)])
    for path in shutil.copytree(FAILING / "harbor/resume", tmp_path / "job").rglob("trajectory.json"):
        write_json(path, json.loads(path.read_text()) | {"session_id": path.parts[-3]})
    assert only(tmp_path).turns == 12


@pytest.mark.parametrize(("name", "retried"), [("harbor/retry", 7), ("inspect/python-tool.json", 1)])
def test_retried_attempts_are_reported(name, retried):
    assert retried_in(FAILING / name, FAILING / name) == retried


def test_swe_agents_own_times_are_used_inside_a_trial(tmp_path):
    rollout = only(FAILING / "harbor/swe")
    assert (commands_in(rollout), seconds_in(rollout)["exec"]) == (["pytest"] * 2, 60)
    shutil.copytree(FAILING / "harbor/swe", tmp_path / "job", ignore=shutil.ignore_patterns("swe-agent.*"))
    assert commands_in(only(tmp_path)) == ["pytest"] * 2


def test_each_agents_shell_is_known(tmp_path):
    shells = ("terminal", "Shell", "sandbox_shell", "developer__shell", "shellToolCall", "execute_command")
    steps = [
        *(agent_step(tool, command=tool) for tool in shells),
        agent_step("shell", command=["bash", "-lc", "ls /"]),
        agent_step("terminal", command="C-c", is_input=True),
        *(agent_step(tool, command="view") for tool in ("file_editor", "SlashCommand")),
    ]
    rollout = only(write_json(tmp_path / "trajectory.json", trajectory(steps)))
    assert commands_in(rollout) == [*shells, "bash -lc 'ls /'"]


@pytest.mark.parametrize(("changes", "lost"), [({}, False), ({"reward_valid": False}, True)])
def test_a_failed_removal_does_not_lose_a_valid_reward(tmp_path, changes, lost):
    write_trial(tmp_path, "a", exception_info={"exception_type": "DaytonaError"}, **changes)
    assert only(tmp_path).lost == lost


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"started_at": IN_1970}, "1970"),
        ({"environment_setup": {"started_at": IN_1970, "finished_at": moment(2)}}, "1970"),
        ({"started_at": moment(10)}, "startup starts before"),
        ({"verifier": timing(5, 19)}, "verify starts before"),
    ],
)
def test_a_trial_with_an_impossible_clock_is_named(tmp_path, changes, cause):
    write_trial(tmp_path, "a", **changes)
    with pytest.raises(InputError, match=cause):
        read(tmp_path)


def test_times_that_outlast_their_agent_are_named_and_not_cut_to_fit(tmp_path):
    write_trial(tmp_path, "a", agent_result={"metadata": {"api_request_times_msec": [100_000, 100_000]}})
    [rollout], skipped = read(tmp_path)
    assert (seconds_in(rollout)["unknown"], commands_in(rollout)) == (12, ["ls", "make test"])
    assert "model times are left out" in skipped[-1]


def test_an_agent_with_no_end_stays_within_its_trial(tmp_path):
    write_trial(tmp_path, "a", agent_execution={"started_at": moment(3)}, verifier=None)
    rollout = only(tmp_path)
    assert (sum(rollout.seconds().values()), seconds_in(rollout)["model"]) == (20, 8)


def changed_sample(tmp_path, name, change):
    log = json.loads((FAILING / "inspect" / name).read_text())
    change(log["samples"][0])
    return write_json(tmp_path / name, log)


def test_inspects_timeout_is_the_commands_time(tmp_path):
    rollout = only(FAILING / "inspect/timeout.json")
    assert seconds_in(rollout) == {"startup": 2, "model": 20, "exec": 180, "teardown": 1}
    assert [(span.command, span.seconds) for span in rollout.spans if span.timed_out] == [
        ("bash --login -c pytest", 180)
    ]

    def poll_first(sample):
        at = {"timestamp": "2026-12-01T00:00:12Z", "completed": "2026-12-01T00:00:32Z"}
        sample["events"][4]["function"] = "session"
        sample["events"][4:4] = [
            {
                "event": "span_begin",
                "timestamp": at["timestamp"],
                "id": "t",
                "type": "tool",
                "name": "session",
            },
            {"event": "sandbox", "span_id": "t", "cmd": "poll", **at},
        ]

    polled = only(changed_sample(tmp_path, "timeout.json", poll_first))
    assert [(span.seconds, span.timed_out) for span in polled.spans if span.phase == "exec"] == [
        *((20, False), (160, True))
    ]

    def search_the_web(sample):
        sample["events"][4] |= {"function": "web_search", "arguments": {"query": "pytest"}}

    assert seconds_in(only(changed_sample(tmp_path, "timeout.json", search_the_web)))["unknown"] == 180


@pytest.mark.parametrize("origin", ["scorer", None])
def test_a_judge_is_the_verifier(tmp_path, origin):
    rollout = only(changed_sample(tmp_path, "judge.json", lambda it: it["events"][6].update(origin=origin)))
    assert (rollout.turns, seconds_in(rollout)) == (
        1,
        {"startup": 2, "model": 10, "verify": 30, "teardown": 1},
    )


def test_scoring_a_log_again_adds_no_time(tmp_path):
    def score_a_day_later(sample):
        again = json.dumps(sample["events"][5:]).replace("12-01", "12-02")
        sample["events"] += json.loads(again)

    rescored = only(changed_sample(tmp_path, "judge.json", score_a_day_later))
    assert rescored.spans == only(FAILING / "inspect/judge.json").spans


def test_the_python_tools_commands_hold_their_code(tmp_path):
    assert commands_in(only(FAILING / "inspect/python-tool.json")) == [
        f"bash --login -c 'python3 -' <<'END'\n{code}\nEND" for code in ("import heavy", "print(1)")
    ]
    lines = ["END = 0", *["END += 1"] * 25, "END", "print('$HOME', END)"]

    def cut_the_input(sample):
        ran = sample["events"][4]
        ran["input"] = "\n".join(lines[:20]) + "\n\nOutput truncated (8 additional lines)"
        tool = {"event": "tool", "timestamp": ran["timestamp"], "arguments": {"code": "attachment://1"}}
        ran["span_id"] = "of the tool"
        sample["events"].insert(5, tool)
        sample["events"][7] |= {"cmd": "tee prompt.txt"}
        sample["attachments"] = {"1": "\n".join(lines)}

    long, other = commands_in(only(changed_sample(tmp_path, "python-tool.json", cut_the_input)))
    printed = subprocess.run(
        ["sh", "-c", long.replace("--login ", "")], capture_output=True, check=True
    ).stdout
    assert (printed, other) == (b"$HOME 25\n", "tee prompt.txt")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda sample: sample["events"][0].update(timestamp=IN_1970), "1970"),
        (lambda sample: sample["events"][2].update(timestamp=IN_1970), "1970"),
        (
            lambda sample: sample["events"][1].update(timestamp="2026-11-30T23:00:00Z"),
            "ends before it starts",
        ),
        (lambda sample: sample.update(completed_at="2026-12-01T00:00:05Z"), "ends before one of its events"),
        (lambda sample: sample.update(completed_at=None, total_time=3), "ends before one of its events"),
    ],
)
def test_a_sample_with_an_impossible_clock_is_named(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        read(changed_sample(tmp_path, "judge.json", change))


def mini_swe_agent(path, *messages, status="Submitted"):
    return write_json(path, {"messages": messages, "info": {"exit_status": status}})


def test_a_time_of_zero_in_a_trajectory_is_named(tmp_path):
    messages = [{"role": "assistant", "extra": {"timestamp": at}} for at in (0, 1_790_000_000)]
    with pytest.raises(InputError, match="is one of its times 0"):
        read(mini_swe_agent(tmp_path / "a.traj.json", *messages))


def test_the_swe_agents_timeouts_are_marked(tmp_path):
    reply = {"role": "assistant", "content": "```bash\nmake\n```"}
    results = (
        {"role": "tool", "extra": {"returncode": -1, "exception_type": "TimeoutExpired"}},
        {
            "role": "user",
            "content": "The last command <command>make</command> timed out and has been killed.",
        },
        {"role": "tool", "extra": {"returncode": -1, "exception_type": "OSError"}},
    )
    mini_swe_agent(tmp_path / "a.traj.json", *(each for result in results for each in (reply, result)))
    cancelled = "The command 'make' was cancelled because it took more than 30 seconds."
    steps = [{"action": "make", "execution_time": 30, "observation": each} for each in (cancelled, "Done")]
    write_json(tmp_path / "b.traj", {"trajectory": steps, "info": {}})
    assert [[span.timed_out for span in each.spans if span.command] for each in read(tmp_path)[0]] == [
        *([True, True, False], [True, False])
    ]


def write_report(path, **by_status):
    lines = (f"    {status.replace('_', ' ')}: [{names}]\n" for status, names in by_status.items())
    path.write_text(f"instances_by_exit_status:\n{''.join(lines)}")


def test_a_batchs_report_shows_the_sandboxes_that_never_started(tmp_path):
    for name in ("fine", "unlucky", "limited"):
        mini_swe_agent(tmp_path / name / f"{name}.traj.json", {"role": "assistant"})
    first = {"CalledProcessError": "unlucky", "ModalError": "007", "RateLimitError": "limited"}
    write_report(tmp_path / "exit_statuses_1.5.yaml", Submitted="fine", **first)
    write_report(tmp_path / "exit_statuses_2.5.yaml", Submitted="unlucky, limited", Uncaught_KeyError="typo")
    rollouts, skipped = read(tmp_path)
    assert {(each.name, each.failure, each.lost) for each in rollouts if each.failure} == {
        ("unlucky", "CalledProcessError", True),
        ("007", "ModalError", True),
        ("typo", "KeyError", False),
    }
    assert (len(rollouts), retried_in(tmp_path), skipped) == (6, 1, [])


def test_trajectories_that_were_moved_away_are_not_lost(tmp_path):
    write_report(tmp_path / "exit_statuses_1.yaml", Submitted="a", RateLimitError="b", TimeoutExpired="c")
    [rollout], [reason] = read(tmp_path)
    assert (rollout.name, reason.endswith("not beside it: 2")) == ("c", True)


def test_swe_agents_report_does_too(tmp_path):
    write_json(tmp_path / "fine/fine.traj", {"trajectory": [], "info": {"exit_status": "submitted"}})
    write_report(tmp_path / "run_batch_exit_statuses.yaml", submitted="fine", Uncaught_DockerPullError="gone")
    assert {(each.format, each.name, each.lost) for each in read(tmp_path)[0]} == {
        *(("SWE-agent", "fine", False), ("SWE-agent", "gone", True))
    }


def test_version_1_saves_no_messages_whatever_kept_the_sandbox_from_starting(tmp_path):
    assert only(mini_swe_agent(tmp_path / "a.traj.json", status="FileNotFoundError")).lost
