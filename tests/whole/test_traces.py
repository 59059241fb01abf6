"""The stock SDK sends from two processes to a real server, which is killed on the way."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing, suppress

import httpx
import psutil

from dashboard.api.traces import PROTOBUF
from tests.support import tracing_trainer
from tests.support.logs import PRIVATE
from tests.support.otlp import as_protobuf, span, work
from tests.support.rounding import up_to_rounding
from tests.support.servers import wait_until

STEPS = 4
# Django would put a body of over 2.5 MB in a file.
LARGE_PROMPT = PRIVATE * (3_000_000 // len(PRIVATE))


def audited_rollouts(installation):
    """Asking envtax would bring the jobs up to date."""
    with closing(sqlite3.connect(installation.home / "envtax.sqlite3")) as database:
        return dict(database.execute("SELECT name, rollout_count FROM jobs_job WHERE unaudited = 0"))


def test_no_acknowledged_span_is_lost_or_doubled_and_no_prompt_is_written(installation, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    token = installation.run("token", "add", "trainer").stdout.strip()
    installation.environment["TMPDIR"] = str(temporary)
    web = installation.web("--processes", "1")
    files = [tmp_path / f"{name}.pb" for name in "ab"]
    with ExitStack() as stack:
        program = [sys.executable, "-P", tracing_trainer.__file__, web.url, token]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        trainers = [
            stack.enter_context(subprocess.Popen([*program, each, PRIVATE], **pipes)) for each in files
        ]
        for step in range(STEPS):
            for trainer in trainers:
                print(step, file=trainer.stdin, flush=True)
            if step == 2:
                os.killpg(web.pid, signal.SIGKILL)
                web.wait()
                url, web = (
                    web.url,
                    installation.start("web", "--bind", web.url.removeprefix("http://"), "--processes", "1"),
                )
            assert [trainer.stdout.readline() for trainer in trainers] == ["True\n"] * 2

    headers = {"Authorization": f"Bearer {token}", "Content-Type": PROTOBUF}
    large = as_protobuf(span(0, 9, *work(), attributes={"prompt": LARGE_PROMPT}), {"envtax.job": "chunked"})
    children = psutil.Process(web.pid).children()
    changed_at = temporary.stat().st_mtime_ns  # a temporary file has no name, but making it changes this
    assert (
        httpx.post(f"{url}/v1/traces", content=iter([large]), headers=headers, timeout=60).status_code == 200
    )
    assert temporary.stat().st_mtime_ns == changed_at
    count = 2 * STEPS * tracing_trainer.ROLLOUTS
    wait_until(lambda: audited_rollouts(installation) == {"trainer": count, "chunked": 1}, "the audits")
    [sent] = [
        job
        for job in httpx.get(f"{url}/api/v1/jobs", headers=headers).json()["items"]
        if job["name"] == "trainer"
    ]

    web.kill()
    wait_until(lambda: not any(map(is_alive, children)), "the server's processes to end with it")
    for file in (*installation.home.rglob("*"), *temporary.rglob("*")):
        assert not file.is_file() or PRIVATE.encode() not in file.read_bytes(), file
    from_files = installation.json("audit", *files)
    for figure in ("rollouts", "seconds", "tax", "steps"):
        assert sent[figure] == up_to_rounding(from_files[figure])


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
