"""Inspect, mini-swe-agent, SWE-agent and verl, and the published examples of each format."""

import json
from pathlib import Path

import pytest

from measurements.errors import InputError
from measurements.jobs.archives import zipfile
from tests.support.logs import PRIVATE, commands_in, moment, read, seconds_in, write_json

PUBLISHED = Path(__file__).parents[3] / "shared/data"


def event(kind, start, end=None, **fields):
    return {"event": kind, "timestamp": moment(start), "completed": end and moment(end), **fields}


def inspect_sample(older=False):
    def part(name, kind, start, end):
        if older:
            return [
                event("step", at, action=to, name=name, type=kind)
                for at, to in ((start, "begin"), (end, "end"))
            ]
        return [event("span_begin", start, id=name, name=name, type=kind), event("span_end", end, id=name)]

    init, scorer = part("init", "init", 0, 2), part("match", "scorer", 11, 13)
    events = [
        *(init[0], event("sandbox", 1.5, 2, action="write_file"), init[1], *part("solve", "solver", 2, 11)),
        event("model", 2, 5, output=PRIVATE),
        event("tool", 5, 10),
        event("sandbox", 5, 8, cmd="attachment://1", result=2),
        event("sandbox", 6, 9, cmd="beside it", result=0),
        event("model", 8.5, output={"time": 2.5}),
        *(scorer[0], event("sandbox", 11, 12, cmd="the test"), scorer[1]),
    ]
    scores = {"match": {"value": "C"}}
    return {"id": 7, "events": events, "attachments": {"1": "long"}, "total_time": 12, "scores": scores}


INSPECT_HEADER = {"version": 2, "eval": {"task": "ctf", "sandbox": {"type": "docker"}}}
INSPECTED = {"startup": 1.5, "setup": 0.5, "model": 5.5, "exec": 3.5, "verify": 2, "teardown": 1}


@pytest.mark.parametrize("older", [False, True])
def test_inspects_overlapping_events_count_once_and_the_model_wins(tmp_path, older):
    [rollout], _ = read(write_json(tmp_path / "log", INSPECT_HEADER | {"samples": [inspect_sample(older)]}))
    assert (seconds_in(rollout), rollout.total, rollout.reward) == (INSPECTED, 14, 1)
    ran = [(span.command, span.exit_code) for span in rollout.spans if span.phase == "exec" and span.command]
    assert ran == [("long", 2), ("beside it", 0)]


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_an_eval_that_is_still_being_written(tmp_path, compression):
    with zipfile.ZipFile(tmp_path / "run.eval", "w", compression) as archive:
        archive.writestr("_journal/start.json", json.dumps(INSPECT_HEADER))
        archive.writestr("samples/7_epoch_1.json", json.dumps(inspect_sample()))
        archive.writestr("samples/8_epoch_1.json", "{")
    [rollout], [running, broken] = read(tmp_path)
    assert seconds_in(rollout) == INSPECTED
    assert "has not ended" in running
    assert "samples/8_epoch_1.json" in broken


def test_with_no_sandbox_inspects_start_is_not_the_environments(tmp_path):
    sample = inspect_sample()
    sample["events"] = [each for each in sample["events"] if each["event"] != "sandbox"]
    [rollout], _ = read(
        write_json(tmp_path / "log", {"version": 2, "eval": {"task": "quiz"}, "samples": [sample]})
    )
    assert (seconds_in(rollout).keys(), rollout.backend) == ({"model", "verify", "unknown"}, "no sandbox")


def reply(at, *commands):
    return {
        "role": "assistant",
        "extra": {"timestamp": at, "actions": [{"command": each} for each in commands]},
    }


def result(at, status=0):
    return {"role": "tool", "content": PRIVATE, "extra": {"timestamp": at, "returncode": status}}


def mini(tmp_path, *messages, **config):
    document = {
        "trajectory_format": "mini-swe-agent-1.1",
        "info": {"config": config},
        "messages": list(messages),
    }
    [rollout], _ = read(write_json(tmp_path / "one.traj.json", document))
    return rollout


def test_mini_swe_agents_turns(tmp_path):
    turns = (
        reply(100, "ls"),
        result(101, 2),
        reply(105, "a", "b"),
        result(108),
        result(108),
        reply(110, "submit"),
    )
    rollout = mini(tmp_path, *turns, environment_type="minisweagent.environments.docker.DockerEnvironment")
    assert (seconds_in(rollout), rollout.total, rollout.backend) == ({"exec": 4, "model": 6}, 10, "docker")
    # The time of two commands together is neither's.
    assert [(span.command, span.seconds, span.exit_code) for span in rollout.spans if span.command] == [
        *(("ls", 1, 2), ("a", None, 0), ("b", None, 0), ("submit", None, None))
    ]


def test_time_that_includes_a_person_or_an_unstamped_reply_is_unknown(tmp_path):
    assert seconds_in(mini(tmp_path, reply(1, "ls"), result(9), agent={"mode": "confirm"})) == {"unknown": 8}
    unstamped = reply(1, "ls"), result(2), reply(None, "ls"), result(9)
    assert seconds_in(mini(tmp_path, *unstamped)) == {"exec": 1, "unknown": 7}


def test_mini_swe_agents_first_version(tmp_path):
    said = [
        ("system", ""),
        ("user", ""),
        ("assistant", "```bash\nls\n```"),
        ("user", "<returncode>1</returncode>"),
    ]
    [bare], _ = read(write_json(tmp_path / "bare", [{"role": role, "content": text} for role, text in said]))
    assert (bare.total, bare.seconds(), commands_in(bare), bare.spans[1].exit_code) == (None, {}, ["ls"], 1)
    stamped = [{"role": role, "content": text, "timestamp": 2**n} for n, (role, text) in enumerate(said)]
    assert seconds_in(mini(tmp_path, *stamped)) == {"unknown": 1, "model": 2, "exec": 4}


def test_swe_agent_has_commands_and_no_total(tmp_path):
    config = json.dumps({"env": {"deployment": {"type": "modal", "image": "python"}}})
    steps = [{"action": "ls\n", "execution_time": 0.5, "observation": PRIVATE}, {"action": "submit"}]
    document = {
        "trajectory": steps,
        "info": {"exit_status": "exit_environment_error"},
        "replay_config": config,
    }
    [rollout], _ = read(write_json(tmp_path / "task.traj", document))
    assert (rollout.seconds(), rollout.total, commands_in(rollout)) == ({"exec": 0.5}, None, ["ls", "submit"])
    assert (rollout.backend, rollout.image, rollout.lost) == ("modal", "python", True)


def test_verls_steps(tmp_path, db, command):
    loop = {"generate_sequences/mean": 20, "generate_sequences/max": 40, "tool_calls/mean": 5}
    loop |= {"slowest/generate_sequences": 30, "slowest/tool_calls": 25}
    data = {f"timing_s/agent_loop/{name}": seconds for name, seconds in loop.items()}
    data |= {"timing_s/step": 100, "timing_s/gen": 60, "num_turns/mean": 20, "actor/kl": float("nan")}
    lines = [{"step": 0, "data": {"val/score": 1}}, *({"step": step, "data": data} for step in (1, 2))]
    (log := tmp_path / "run.jsonl").write_text(
        "".join(f"{json.dumps(line)}\n" for line in lines) + '{"step": 3, "da'
    )
    audit = command("audit", log, "--json")
    # With free tools, a step would still wait 40 s for the longest generation, and not the slowest's 30.
    assert (audit["tax"], audit["tax_high"]) == pytest.approx((0.15, 0.2))
    assert (audit["rollouts"], audit["iterations"]) == (0, 2)
    assert audit["profile"] == {"turns": 10, "model_seconds": 2, "train_seconds": 40}
    assert "line 4" in audit["skipped"][0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"hello", "does not know this format"),
        (b'{"a": 1}', "does not know this format"),
        (b"[" * 100_000, "nested too deeply"),
        (b"PAR1\x15", "Parquet"),
        (b'{"step": 1, "data": {}}', "timing_s/step"),
        (b'{"trajectory": [{"execution_time": -1}], "info": {}}', r"trajectory\[0\].execution_time"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "file")


@pytest.mark.skipif(not PUBLISHED.exists(), reason="the published examples are not part of the project")
@pytest.mark.parametrize(
    ("name", "total", "phases"),
    [
        (
            "harbor/gpt2-codegolf__t5yi4Bn",
            22.84,
            "startup 2.38 exec 1.64 verify 17.21 teardown 0.25 unknown 1.36",
        ),
        (
            "harbor/scientific_computing_task_0001__aVPgHuC",
            98.88,
            "startup 17.09 setup 1.16 model 38.32 verify 6.16 teardown 5.03 unknown 31.14",
        ),
        ("swe-agent/6e44b9__sweagenttestrepo-1c2844.traj", None, "exec 1.63"),
        ("inspect/browser.json", 19.97, "model 8.28 exec 9.82"),
        ("mini-swe-agent/sqlfluff__sqlfluff-2419.traj.json", 194.05, "model 174.83 exec 19.21"),
    ],
)
def test_published_examples(name, total, phases):
    [rollout], skipped = read(PUBLISHED / name)
    expected = dict(zip(phases.split()[::2], map(float, phases.split()[1::2]), strict=True))
    assert {phase: rollout.seconds()[phase] for phase in expected} == pytest.approx(expected, abs=0.0051)
    assert (rollout.total, skipped) == (pytest.approx(total, abs=0.0051), [])
