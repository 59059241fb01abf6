"""However a log grows, the job that followed it equals a plain audit of the finished log."""

import json
import shutil
from pathlib import Path
from random import Random

import msgspec
import pytest

from measurements.jobs.following.spans import files as followed_spans
from measurements.jobs.logs import Logs
from measurements.jobs.models import Job
from measurements.jobs.pending import entry_of
from measurements.jobs.storing import audit_logs
from tests.support import otlp
from tests.support.following import append, follower_of, grow
from tests.support.logs import write_json, write_lost_trial, write_spans, write_trial
from tests.support.rounding import up_to_rounding
from tests.support.traces import episode, trace, write_episodes, write_training
from tests.support.training.log import Log
from tests.support.training.loop import Loop, Setup
from tests.support.training.work import Workload

pytestmark = pytest.mark.django_db

FAILING = Path(__file__).with_name("failing")


def verifiers(folder):
    episodes = [episode(number, trace(30 * (number // 4)), step=number // 4) for number in range(16)]
    path = write_episodes(folder / "traces.jsonl", *episodes[:9], episodes[2])
    append(path, "not JSON\n\n")
    write_episodes(path, *episodes[9:])
    append(path, '{"id": "cut sho')
    append(folder / "metrics.jsonl", '{"loss": 1}\n' * 200)


def prime_rl(folder):
    write_training(folder, slots=6, batch=2, steps=4)


def nemo_gym(folder):
    for number in range(5):
        result = write_trial(folder.with_name("trials"), f"task__{number}", 30 * number).read_text()
        line = {"responses_create_params": {}, "response": {}, "reward": 1, "metadata": json.loads(result)}
        append(folder / "rollouts.jsonl", "\n" * bool(number) + json.dumps(line))


def harbor(folder):
    for number in range(6):
        write_trial(folder, f"task__{number}", 30 * number)
    write_lost_trial(folder, "task__lost", 50)
    write_json(folder / "task__killed/config.json", {"trial_name": "task__killed"})
    write_json(folder / "result.json", {"n_total_trials": 8, "stats": {"n_retries": 2}})


def otel(folder):
    spans = [
        span
        for number in range(8)
        for span in otlp.span(20 * number, 20 * number + 9, *otlp.work(20 * number), rollout=f"r{number}")
    ]
    Random(0).shuffle(spans)
    for first in range(0, len(spans), 3):
        append(folder / f"worker{first % 2}.jsonl", otlp.as_line(spans[first : first + 3]))


def otel_protobuf(folder):
    for number in range(6):
        request = otlp.as_protobuf(
            otlp.span(20 * number, 20 * number + 9, *otlp.work(20 * number), rollout="r")
        )
        append(folder / "traces.bin", len(request).to_bytes(4) + request)


def simulated(kind, order):
    def write(folder):
        loop = Loop(Workload(steps=5, groups=3, group_size=2, turns=1).draw(1), Setup(slots=4, kind=kind))
        Log(queue_rows=True, train_rows=True, order=order).write(loop, folder / "spans.csv")

    return write


def rows_of(name, at, more=""):
    phases = ("startup", "model", "exec", "teardown")
    return [f"{name},{phase},{at + place},{at + place + 1}.0{more}" for place, phase in enumerate(phases)]


def names_used_again(folder):
    rows = [row for step in range(24) for name in "ab" for row in rows_of(name, 20 * step)]
    write_spans(folder / "spans.csv", *rows, "c,model,500,")


def late_verifier(folder):
    rows = [row for step in range(24) for row in rows_of("a", 20 * step, f",{step}")]
    late = [f"a,verify,{20 * step + 4},{20 * step + 6},{step}" for step in (9, 15)]
    more = [row for step in range(24, 30) for row in rows_of("b", 20 * step, f",{step}")]
    write_spans(folder / "spans.csv", *rows, *late, *more, header="rollout,phase,start,end,iteration")


def two_services(folder):
    rows = [row for number in range(12) for row in rows_of(f"r{number}", 3 * number)]
    write_spans(folder / "trainer.csv", *(row for row in rows if "model" in row))
    write_spans(folder / "sandbox.csv", *(row for row in rows if "model" not in row))


def awkward_text(folder):
    header = "rollout,phase,start,end,command"
    rows = [
        row + (',"cat <<é\r\n€\né"' if "exec" in row else ",")
        for number in range(10)
        for row in rows_of(f"r{number}", number)
    ]
    lines = ("\N{BOM}My job", header, *rows[:18], rows[17], header, *rows[18:], "r9,verify,13,1")
    append(folder / "spans.csv", "\r\n".join(lines))


def copied(*names):
    def write(folder):
        for source in (FAILING / name for name in names):
            (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / source.name)

    return write


LOGS = {
    **{each.__name__: each for each in (verifiers, prime_rl, nemo_gym, harbor, otel, otel_protobuf)},
    **{each.__name__: each for each in (names_used_again, late_verifier, two_services, awkward_text)},
    "synchronous": simulated("synchronous", "end"),
    "asynchronous": simulated("asynchronous", "shuffled"),
    "a_file_per_step": copied("identity/perfile"),
    "verl": copied("verl/one-step-off.jsonl"),
    "inspect": copied("inspect/judge.json", "inspect/timeout.json"),
    "twins": copied("identity/lost8"),
}
WRITTEN_SIDE_BY_SIDE = ("otel", "two_services")


def records_of(job):
    return sorted(job.rollouts.values_list("record", flat=True))


def all_of(job):
    """The order in which rollouts came decides which of a finding's equally bad ones it lists."""
    figures = job.stored_audit, job.read_steps(), job.training, job.skipped["retried"], job.rollout_count
    return json.loads(
        msgspec.json.encode(figures), object_hook=lambda fields: fields | {"rollout_keys": None}
    )


@pytest.mark.parametrize("kind", LOGS)
def test_it_equals_a_plain_audit(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(followed_spans, "ENOUGH_ROLLOUTS", 2)  # or so small a CSV would be read whole
    (folder := tmp_path / "run").mkdir()
    LOGS[kind](folder)
    follower = follower_of(folder)
    for _ in grow(folder, Random(kind), pieces=14, at_once=2 if kind in WRITTEN_SIDE_BY_SIDE else 1):
        job = follower.look()
    plain = sorted(entry_of(each, each.seconds()).record for each in Logs([folder]).rollouts())
    assert records_of(job) == plain, "even before its last look"
    job = follower.finish()
    assert (records_of(job), len(follower.heard.of("follows"))) == (plain, 1)
    followed, skipped = all_of(job), sorted(map(tuple, job.skipped["listed"]))
    Job.objects.all().delete()
    audited = Job.objects.get(pk=audit_logs([folder]).job.pk)
    assert followed == up_to_rounding(all_of(audited))
    assert skipped == sorted(map(tuple, audited.skipped["listed"]))
