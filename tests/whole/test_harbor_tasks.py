"""The rewards that Harbor itself gives for the tasks that tests/drivers/test_kubernetes.py measures."""

import json
import subprocess

import pytest

from tests.support.harbor import example_tasks


@pytest.mark.parametrize(("agent", "reward"), [("oracle", 1), ("nop", 0)])
def test_harbor_itself_gives_the_same_rewards(harbor, tmp_path, agent, reward):
    tasks = example_tasks(harbor, tmp_path / "tasks")
    run = ["run", "-p", tasks / "solved", "-a", agent, "-o", tmp_path / "jobs", "--yes"]
    quickly = ["--extra-docker-compose", harbor.no_grace]
    program = [harbor.python, "-c", "from harbor.cli.main import app; app()"]
    done = subprocess.run([*program, *run, *quickly], capture_output=True, text=True, cwd=tmp_path)
    [result] = [json.loads(path.read_text()) for path in tmp_path.glob("jobs/*/*/result.json")]
    assert result["verifier_result"] == {"rewards": {"reward": reward}}, (
        result["exception_info"],
        done.stdout,
    )
