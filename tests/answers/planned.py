"""Stored jobs for tests of a plan."""

from pathlib import Path

from measurements.jobs.storing import audit_logs
from measurements.recorded.conditions import BackendFacts
from tests.support.factories import Fake
from tests.support.logs import write_spans
from tests.support.replays import HEADER

FAILING = Path(__file__).parents[1] / "jobs/failing"
SECRET = "secret-command"


def stepped_job(folder, backend="docker", stalled=(), name="private-name"):
    """Six steps of 100 s. Four rollouts of 40 s go through two slots, and then training takes 20 s.

    A rollout has 10 s of startup, and two turns of 10 s of model time and a command of 5 s.
    """
    rows, began = [], 0
    for step in range(6):
        stall = 200 * (step in stalled)
        for number in range(4):
            at = began + 40 * (number // 2) + stall * (number == 3)
            for phase, seconds in (("startup", 10), *[("model", 10), ("exec", 5)] * 2):
                command = f"{SECRET},0" if phase == "exec" else ","
                rows.append(
                    f"r{step}-{number},{phase},{at},{(at := at + seconds)},{step},{backend},{command}"
                )
        began += 100 + stall
    return audit_logs([write_spans(folder / f"{name}.csv", *rows, header=HEADER)]).job


def starting_in(seconds, isolation="shared-kernel", **more):
    facts = BackendFacts(isolation=isolation, remote=more.pop("remote", False))
    return Fake(seconds * 1000, **{"exec_ms": 100, "teardown_ms": 0, "noise": 0, "facts": facts} | more)
