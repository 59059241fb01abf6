"""Workers on three hosts, whose clocks differ, load one E2B server."""

import json
import os
from collections import defaultdict
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import accumulate

import psutil
import psycopg
import pytest

from tests.support.installation import Installation
from tests.support.servers import wait_until

CLOCKS = {"a": 4, "b": 0, "c": -6}
WRONG_CLOCK = """
import datetime, time
from django.utils import timezone
seconds, nanoseconds, now = time.time, time.time_ns, timezone.now
time.time, time.time_ns = lambda: seconds() + {0}, lambda: nanoseconds() + {0} * 10**9
timezone.now = lambda: now() + datetime.timedelta(seconds={0})
"""
IN_FLIGHT = 9


class Fleet:
    def __init__(self, deployment, database, folder, stack):
        self.deployment, self.database, self.folder = deployment, database, folder
        shared = {
            key: deployment.environment[key] for key in ("DATABASE_URL", "CELERY_BROKER_URL", "SECRET_KEY")
        }
        self.workers = {}
        for name, seconds in CLOCKS.items():
            (clock := folder / f"clock-{name}").mkdir()
            (clock / "sitecustomize.py").write_text(WRONG_CLOCK.format(seconds))
            path = os.pathsep.join(filter(None, [str(clock), os.environ.get("PYTHONPATH")]))
            host = Installation(folder / name, ENVTAX_HOST=name, PYTHONPATH=path, **shared)
            self.workers[name] = stack.enter_context(host).start("worker")
        checked = "SELECT 1 FROM measurements_worker WHERE problems ->> 'cloud' = ''"
        wait_until(lambda: len(self.rows(checked)) == len(CLOCKS), "three workers")

    def rows(self, sql, *values):
        return self.database.execute(sql, values).fetchall()

    def suite(self, window_seconds, more=""):
        settings = (
            f"concurrency = [{IN_FLIGHT}]\nrounds = 1\nturns = 2\nspread = 0\n{window_seconds=}\n{more}"
        )
        (path := self.folder / "suite.toml").write_text(
            f"version = 1\nwarm_up = 0\n[scenarios.rollouts]\n{settings}"
        )
        return path

    def samples(self, run):
        return self.rows(
            "SELECT m.id, host, trial, metric, started_at, late_ms, batch FROM measurements_storedsample m "
            "JOIN measurements_series s ON s.id = series_id "
            "JOIN measurements_participant p ON p.id = participant_id WHERE run_id = %s",
            run,
        )

    def cut_power(self, name):
        """Its probe dies with it, and so removes nothing."""
        worker = psutil.Process(self.workers[name].pid)
        worker.suspend()
        for process in (*worker.children(recursive=True), worker):
            process.kill()


@pytest.fixture
def fleet(deployment, postgres_url, e2b_server, tmp_path):
    deployment.environment["SECRET_KEY"] = (
        "one key for all hosts of this test, and long enough to be accepted"
    )
    options = [f"--set={name}={value}" for name, value in e2b_server.options().items()]
    deployment.run("backend", "add", "cloud", "--driver", "e2b", *options)
    with ExitStack() as stack, psycopg.connect(postgres_url, autocommit=True) as database:
        yield Fleet(deployment, database, tmp_path, stack)


def test_three_workers_share_a_run_and_survive_each_other(fleet, e2b_server):
    """In one test, since starting the workers is most of the work."""
    the_servers_log_agrees_with_the_stored_trials(fleet, e2b_server)
    each_batch_starts_together_after_the_last_has_ended(fleet)
    a_search_counts_the_rollouts_of_all_hosts(fleet)
    a_failed_list_leaves_every_hosts_teardowns_unverified(fleet, e2b_server)
    a_host_that_dies_is_named_and_cleared_up_after(fleet, e2b_server, ["a", "b", "c"], dies="c")
    a_host_that_dies_is_named_and_cleared_up_after(fleet, e2b_server, ["a", "b"], dies="a")


def the_servers_log_agrees_with_the_stored_trials(fleet, server):
    began = datetime.now(UTC)
    run = fleet.deployment.json("measure", "cloud", "--suite", fleet.suite(5), "--hosts", "a,b,c")["run"]
    starts = [row for row in fleet.samples(run) if row[3] == "startup"]

    changes = [
        each for each in server.received("POST (/v2)?/sandboxes$|DELETE /sandboxes/") if each.status < 300
    ]
    names = [name for each in changes if each.method == "POST" for name in each.json["metadata"].values()]
    numbers = [int(end) for name in names if (end := name.rpartition("-")[2]).isdigit()]
    assert sorted(numbers) == sorted(row[2] for row in starts) == sorted(set(numbers))
    assert max(accumulate(1 if each.method == "POST" else -1 for each in changes)) == IN_FLIGHT
    assert server.sandboxes.live == {}

    intended = defaultdict(list)
    for _, host, _, _, started_at, late_ms, _ in starts:
        assert began < started_at < datetime.now(UTC)
        intended[host].append(started_at.timestamp() - late_ms / 1000)
    # Slots are staggered over one life of a second, and dealt to the hosts in turn.
    firsts = [min(intended[host]) - min(intended["a"]) for host in "abc"]
    assert firsts == pytest.approx([0, 1 / IN_FLIGHT, 2 / IN_FLIGHT], abs=0.05)

    [(summary,)] = fleet.rows("SELECT stored_summary FROM measurements_series")
    assert (summary["trials"], summary["failed"]) == (len(starts), 0)
    assert {each["name"]: each["trials"] for each in summary["hosts"]} == {
        host: len(times) for host, times in intended.items()
    }
    assert all(each["late_p95_ms"] > 0 for each in summary["hosts"])
    assert 0.7 * IN_FLIGHT < summary["rollouts"]["mean_in_flight"] <= IN_FLIGHT


def each_batch_starts_together_after_the_last_has_ended(fleet):
    suite = fleet.suite(3, "model_seconds = 0.1\nsynchronous = true")
    run = fleet.deployment.json("measure", "cloud", "--suite", suite, "--hosts", "b,c,a")["run"]
    starts, ends = defaultdict(list), defaultdict(list)
    for _, _, _, metric, started_at, late_ms, batch in fleet.samples(run):
        if metric == "startup":
            starts[batch].append(started_at.timestamp() - late_ms / 1000)
        ends[batch].append(started_at.timestamp())
    for batch, intended in starts.items():
        assert (len(intended), max(intended) - min(intended) < 0.05) == (IN_FLIGHT, True)
        assert max(ends.get(batch - 1, [0])) < min(intended)


def a_failed_list_leaves_every_hosts_teardowns_unverified(fleet, server):
    done = fleet.deployment.start("measure", "cloud", "--suite", fleet.suite(3), "--hosts=a,b", "--json")
    wait_until(lambda: server.sandboxes.live, "the window's first sandbox")
    server.faults.rate_limit = r"GET (/v2)?/sandboxes($|\?)"
    done.wait(300)
    server.faults.rate_limit = False
    answer = json.loads(done.log.read_text().splitlines()[-1])
    [(facts,)] = fleet.rows(
        "SELECT recorded_facts FROM measurements_participant WHERE run_id = %s", answer["run"]
    )
    hosts = [row[1] for row in fleet.samples(answer["run"]) if row[3] == "teardown"]
    assert (answer["status"], answer["without_result"], set(hosts)) == ("finished", [], {"a", "b"})
    assert [(each["check"], each["trials"]) for each in facts["unverified"]] == [("teardown", len(hosts))]


def a_search_counts_the_rollouts_of_all_hosts(fleet):
    suite = fleet.suite(0.5, "model_seconds = 0.1")
    done = fleet.deployment.start("capacity", "cloud", "--suite", suite, "--up-to=2", "--hosts=c,a", "--json")
    done.wait(300)
    answer = json.loads(done.log.read_text().splitlines()[-1])
    starts = [row for row in fleet.samples(answer["run"]) if row[3] == "startup"]
    assert sum(each["rollouts"] for each in answer["windows"]) == len(starts)
    assert (answer["status"], answer["limited_by"] in ("up-to", "client")) == ("finished", True)
    assert {row[1] for row in starts} == {"a", "c"} or answer["limited_by"] == "client"


def a_host_that_dies_is_named_and_cleared_up_after(fleet, server, hosts, dies):
    suite = fleet.suite(3600, "model_seconds = 1.5")
    run = fleet.deployment.json("measure", "cloud", "--suite", suite, "--hosts", ",".join(hosts), "--queue")[
        "run"
    ]
    wait_until(lambda: {row[1] for row in fleet.samples(run) if row[3] == "step"} == set(hosts), "all hosts")
    fleet.cut_power(dies)
    stored = set(fleet.samples(run))

    ended = "SELECT status, error FROM measurements_run WHERE id = %s AND status != 'running'"
    [outcome] = wait_until(lambda: fleet.rows(ended, run), "the run's end")
    assert outcome == ("interrupted", f"host {dies} died, so part of the load is missing")
    assert stored <= set(fleet.samples(run))
    assert server.sandboxes.live == {}
    [(summary,)] = fleet.rows("SELECT stored_summary FROM measurements_series ORDER BY id DESC LIMIT 1")
    assert (summary["samples"], summary["failed"]) == (len(fleet.samples(run)), 0)
