"""Made-up logs whose every time is known, laid out as the real tools write them."""

import json
import uuid
from datetime import UTC, datetime, timedelta

START = datetime(2026, 3, 1, 12, tzinfo=UTC)
# Stands wherever a log has a prompt, a model's text or a command's output.
PRIVATE = "planted-private-text"


def moment(seconds):
    return (START + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")


def write_json(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    return path


def read(*paths):
    """The rollouts, and the reasons for what was skipped."""
    from measurements.jobs.logs import Logs  # needs Django, which the benchmarks do not set up

    logs = Logs(paths)
    return list(logs.rollouts()), [f"{path}: {reason}" for path, reason in logs.skipped.listed]


def only(path):
    [rollout], skipped = read(path)
    assert not skipped
    return rollout


def seconds_in(rollout):
    return {phase: rounded for phase, seconds in rollout.seconds().items() if (rounded := round(seconds, 4))}


def commands_in(rollout):
    return [span.command for span in rollout.spans if span.command]


def agent_step(tool="bash", text=PRIVATE, extra=None, **arguments):
    call = {"tool_call_id": "1", "function_name": tool, "arguments": arguments, "extra": extra}
    observation = {"results": [{"content": text}]}
    return {"source": "agent", "message": text[:300], "tool_calls": [call], "observation": observation}


def trajectory(steps, agent="scripted", **more):
    steps = [{"source": "user", "message": PRIVATE}, *steps]
    return {
        "schema_version": "ATIF-v1.7",
        "session_id": "s",
        "agent": {"name": agent},
        "steps": steps,
        **more,
    }


def write_trial(
    job,
    name,
    at=0,
    *,
    startup=2,
    turns=((3, "ls", 0.5), (5, "make test", 1.5)),
    verify=4,
    teardown=1,
    backend="docker",
    text=PRIVATE,
    **changes,
):
    """By default it lasts 20 s: 2 + 1 of setup + 8 of model + 2 of exec + 2 unknown + 4 + 1."""
    result = {"id": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{job.name}/{name}")), "trial_name": name}
    result |= {"task_name": name.partition("__")[0], "started_at": moment(at), "exception_info": None}
    agent_seconds = sum(model + command for model, _, command in turns) + 2
    phases = {
        "environment_setup": startup,
        "agent_setup": 1,
        "agent_execution": agent_seconds,
        "verifier": verify,
    }
    for phase, seconds in phases.items():
        result[phase] = {"started_at": moment(at), "finished_at": moment(at := at + seconds)}
    result |= {
        "finished_at": moment(at + teardown),
        "config": {"environment": {"type": backend}, "task": {"path": "nowhere"}},
        "agent_info": {"name": "scripted"},
        "agent_result": {"metadata": {"api_request_times_msec": [1000 * turn[0] for turn in turns]}},
        "verifier_result": {"rewards": {"reward": 1.0}},
    }
    steps = [
        agent_step(text=text, command=command, extra={"duration_ms": 1000 * seconds, "exit_code": 0})
        for _, command, seconds in turns
    ]
    write_json(job / name / "agent/trajectory.json", trajectory(steps))
    write_json(job / name / "config.json", {"trial_name": name})
    return write_json(job / name / "result.json", result | changes)


def write_lost_trial(job, name, at=0):
    """Its sandbox never started."""
    never = dict.fromkeys(("agent_setup", "agent_execution", "verifier", "agent_result", "verifier_result"))
    error = {"exception_type": "EnvironmentStartTimeoutError", "exception_message": PRIVATE}
    path = write_trial(job, name, at, startup=600, turns=(), finished_at=moment(at + 600), **never)
    return write_json(path, json.loads(path.read_text()) | {"exception_info": error})


def write_spans(path, *rows, header="rollout,phase,start,end"):
    path.write_text("".join(f"{line}\n" for line in (header, *rows)))
    return path
