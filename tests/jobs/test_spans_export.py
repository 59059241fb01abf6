"""An exported spans.csv audits to the same figures as the log that it came from."""

from pathlib import Path

import pytest

from measurements.errors import InputError
from measurements.jobs.export import spans_csv
from measurements.jobs.models import as_rollouts
from measurements.jobs.storing import EXAMPLE, audit_logs
from tests.support.logs import (
    agent_step,
    read,
    trajectory,
    write_json,
    write_lost_trial,
    write_spans,
    write_trial,
)

FAILING = Path(__file__).with_name("failing")
SAMPLES = (
    *("identity/perfile", "identity/same_names", "identity/lost8", "identity/split", "identity/merge"),
    *("identity/grpo_names.csv", "identity/reused_step_col.csv", "clocks/real_iter.csv"),
    *("schedule/parallel.csv", "schedule/slot_queue.csv", "schedule/start_queue.csv"),
    *(
        path.relative_to(FAILING)
        for kind in ("verl", "harbor", "inspect")
        for path in FAILING.glob(f"{kind}/*")
    ),
)
# These say how the log was read.
NOT_FIGURES = dict.fromkeys(("formats", "joined", "parted"), True) | {
    "findings": {"__all__": {"rollout_keys"}}
}
OF_COMMANDS = dict.fromkeys(("programs", "commands", "has_commands", "findings"), True)

pytestmark = pytest.mark.django_db


def flat(value, at=""):
    if isinstance(value, dict | list | tuple):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: leaf for name, each in items for key, leaf in flat(each, f"{at}/{name}").items()}
    return {at: value}


def about(value):
    return pytest.approx(value, 1e-6, 1e-4) if isinstance(value, float) else value


def assert_round_trip(log, tmp_path):
    job = audit_logs([log]).job
    for with_commands in (True, False):
        (tmp_path / "export.csv").write_bytes(b"".join(spans_csv(job, with_commands)))
        again = audit_logs([tmp_path / "export.csv"], f"With commands: {with_commands}").job
        left_out = NOT_FIGURES if with_commands else NOT_FIGURES | OF_COMMANDS
        expected = flat(job.audit.model_dump(exclude=left_out))
        assert flat(again.audit.model_dump(exclude=left_out)) == {
            name: about(value) for name, value in expected.items()
        }
        assert again.audit.has_commands == (with_commands and job.audit.has_commands)
        assert again.skipped["count"] == 0
        assert timeouts(again) == timeouts(job)
    return job


def timeouts(job):
    return sum(span.timed_out for each in as_rollouts(job.rollouts.all()) for span in each.spans)


@pytest.mark.parametrize("log", [EXAMPLE, *SAMPLES], ids=lambda log: Path(log).name)
def test_each_format(tmp_path, log):
    assert_round_trip(FAILING / log, tmp_path)


def test_rollouts_that_share_names_were_lost_or_have_no_times(tmp_path):
    logs = tmp_path / "logs"
    for job in ("one", "two"):
        write_trial(logs / job, "a", turns=[(3, '=1+1 "é"\r\nls', 0.5), (1, "x" * 30_000, 0)])
        write_lost_trial(logs / job, "lost")
    write_trial(logs, "unfinished", finished_at=None)
    write_trial(logs, "failed", exception_info={"exception_type": "AgentTimeoutError"})
    write_json(logs / "trajectory.json", trajectory([agent_step(command="ls"), agent_step(command="ls")]))
    write_json(logs / "task.traj", {"trajectory": [{"action": "ls", "execution_time": 0.5}], "info": {}})
    write_spans(logs / "log.csv", "r,exec,0,5,true", header="rollout,phase,start,end,timed_out")
    job = assert_round_trip(logs, tmp_path)
    assert (job.audit.rollouts, job.audit.lost, job.audit.without_total, timeouts(job)) == (9, 2, 3, 1)


def test_groups_queues_and_training(tmp_path):
    rows = ["a,queue,0,0,1,x", "a,exec,0,5,1,x", "b,queue,0,5,1,y", "b,model,5,8,1,y", ",train,8,20,1,"]
    log = write_spans(tmp_path / "log.csv", *rows, header="rollout,phase,start,end,iteration,group")
    clock = assert_round_trip(log, tmp_path).audit.clock
    assert (clock.step_seconds, clock.queue_seconds, clock.limits.slots) == (20, 5, 1)


@pytest.mark.parametrize("details", ["{", '"{""turns"":-1}"', '"{""step"":[]}"'])
def test_details_that_envtax_did_not_write_are_refused(tmp_path, details):
    header = "rollout,phase,start,end,envtax_details"
    with pytest.raises(InputError, match="line 2: envtax_details is not as envtax exported it"):
        read(write_spans(tmp_path / "log.csv", f"r,exec,0,1,{details}", header=header))
