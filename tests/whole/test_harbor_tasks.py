"""Harbor tasks through `envtax measure`, and through Harbor itself."""

import json
import re
import subprocess

import pytest

from tests.support.harbor import BASE_IMAGE, copy_task, import_base_image
from tests.support.kubernetes import options_for


@pytest.fixture
def tasks(harbor, tmp_path):
    import_base_image(harbor)
    copy_task(tmp_path / "tasks", "solved", BASE_IMAGE)
    copy_task(tmp_path / "tasks", "unsolved", BASE_IMAGE, without=["solution"])
    return tmp_path / "tasks"


def test_rewards_are_harbors_on_every_backend(tasks, harbor, cluster, installation, docker_host):
    installation.environment["DOCKER_HOST"] = harbor.docker_host
    copy_task(tasks, "trains", BASE_IMAGE, config="gpus = 1")
    copy_task(tasks, "broken", "Not An Image")
    online = copy_task(tasks, "online", BASE_IMAGE, config="allow_internet = true")
    # It earns its reward only in a pod.
    picky = copy_task(tasks, "picky", BASE_IMAGE)
    (picky / "solution/solve.sh").write_text('#!/bin/sh\n[ -z "$KUBERNETES_PORT" ] || echo 100 > sum.txt\n')
    (online / "solution/solve.sh").write_text("#!/bin/sh\nsleep 5\n")
    pairs = [f"--set={key}={value}" for key, value in options_for(cluster).items()]
    installation.run("backend", "add", "kubernetes", "--driver", "kubernetes", *pairs)
    installation.run("backend", "add", "engine", "--driver", "docker", f"--set=host={docker_host}")
    (suite := tasks / "suite.toml").write_text("version = 1\nwarm_up = 0\n[scenarios.episode]")
    backends = ("engine", "kubernetes", "dsec-style")

    report = installation.run("measure", *backends, "--task", tasks, "--trials", 1, "--suite", suite).stdout
    verified = [row for row in installation.export() if row["metric"] == "verify"]
    assert {(row["exit_code"], row["error"]) for row in verified} == {("0", "")}
    rewards = {
        (row["trial_image"].partition(".")[0], row["backend"]): float(row["reward"]) for row in verified
    }
    for backend in backends:
        assert (rewards["solved", backend], rewards["unsolved", backend]) == (1, 0)
    assert re.search(r"tasks, under .*:\ntask .*\n(?: .*\n)*online ", report)
    assert [line.split()[4] for line in report.splitlines() if "reward differs" in line] == ["picky:"]
    assert "trains is not supported: it needs a GPU or a TPU." in report
    assert "broken is not supported: its image could not be built: " in report
    assert "online is not supported on dsec-style: it asks for a network" in report


@pytest.mark.parametrize(("agent", "reward"), [("oracle", 1), ("nop", 0)])
def test_harbor_itself_gives_the_same_rewards(tasks, harbor, tmp_path, agent, reward):
    run = ["run", "-p", tasks / "solved", "-a", agent, "-o", tmp_path / "jobs", "--yes"]
    quickly = ["--extra-docker-compose", harbor.no_grace]
    program = [harbor.python, "-c", "from harbor.cli.main import app; app()"]
    done = subprocess.run([*program, *run, *quickly], capture_output=True, text=True, cwd=tmp_path)
    [result] = [json.loads(path.read_text()) for path in tmp_path.glob("jobs/*/*/result.json")]
    assert result["verifier_result"] == {"rewards": {"reward": reward}}, (
        result["exception_info"],
        done.stdout,
    )
