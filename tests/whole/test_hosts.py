from collections import Counter
from contextlib import ExitStack
from itertools import pairwise

import psycopg

from tests.support.gated import SAMPLES_PER_TRIAL, WARM_UP_TRIALS, add_command_backend
from tests.support.installation import Installation
from tests.support.servers import wait_until

RUNS = 12
QUEUE = f"""
from workers.runs.requests import RunRequest, create_run
from workers.tasks import enqueue
for _ in range({RUNS}):
    enqueue(create_run(RunRequest(backends=["logged"], scenarios=["warm"], trials=1)))
"""


def test_three_hosts_finish_each_run_exactly_once(deployment, postgres_url, tmp_path):
    add_command_backend(
        deployment, "logged", tmp_path / "sandboxes", start='mkdir "$1"; echo "$1" >> ../starts'
    )
    with ExitStack() as stack, psycopg.connect(postgres_url, autocommit=True) as database:

        def rows(sql):
            return database.execute(sql).fetchall()

        for name in "abc":
            urls = {key: deployment.environment[key] for key in ("DATABASE_URL", "CELERY_BROKER_URL")}
            stack.enter_context(Installation(tmp_path / name, ENVTAX_HOST=name, **urls)).start("worker")
        checked = "SELECT 1 FROM measurements_worker WHERE problems ->> 'logged' = ''"
        wait_until(lambda: len(rows(checked)) == 3, "three workers")
        deployment.run("shell", "--command", QUEUE)
        ended = "SELECT host, started_at, finished_at FROM measurements_run WHERE status = 'finished'"
        wait_until(lambda: len(rows(ended)) == RUNS, "all runs to finish", seconds=400)
        runs = sorted(rows(ended))

    assert {host for host, *_ in runs} == set("abc")
    assert all(first[2] <= second[1] for first, second in pairwise(runs) if first[0] == second[0])
    assert len((tmp_path / "starts").read_text().split()) == RUNS * (WARM_UP_TRIALS + 1)
    assert list(Counter(row["run"] for row in deployment.export()).values()) == [SAMPLES_PER_TRIAL] * RUNS
