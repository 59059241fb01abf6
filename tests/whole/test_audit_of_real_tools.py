"""What real Harbor, Inspect and mini-swe-agent write. How true the times are is for the benchmarks to say."""

import pytest

from tests.support import scripted
from tests.support.harbor import import_base_image
from tests.support.logs import read

DELAYS = [seconds for seconds, _ in scripted.TURNS]


def assert_holds_the_script(log, truth, first_timed=0):
    [rollout], skipped = read(log)
    assert (skipped, rollout.backend, rollout.failure) == ([], "docker", "")
    ran = [span for span in rollout.spans if span.phase == "exec" and span.command][: len(DELAYS)]
    assert [command in span.command for span, (_, command) in zip(ran, scripted.TURNS, strict=True)] == [
        True
    ] * 3
    assert [span.exit_code for span in ran] == [0, 0, 1]
    # A busy machine can only lengthen a wait.
    waits = [span.seconds for span in rollout.spans if span.phase == "model" and span.seconds]
    assert all(waited >= delay - 0.01 for waited, delay in zip(waits, DELAYS[first_timed:], strict=False))
    # Each true time was taken inside the logged one, so that holds for these too.
    assert {"model", "exec"} <= truth.keys()
    for phase, seconds in truth.items():
        assert rollout.seconds()[phase] >= seconds - 0.01, phase
    assert sum(rollout.seconds().values()) == pytest.approx(rollout.total)


def test_harbors_job_is_audited_and_replayed_on_its_tasks_image(harbor, installation, tmp_path):
    import_base_image(harbor)
    task = scripted.write_task(tmp_path / "private-task")
    log, truth = scripted.run_harbor(
        harbor, tmp_path / "run", task, "--extra-docker-compose", harbor.no_grace
    )
    assert_holds_the_script(log, truth)

    installation.environment["DOCKER_HOST"] = harbor.docker_host
    job = installation.json("audit", log)["job"]
    measured = installation.json("measure", "bubblewrap", "--job", job, "--speed", 10, "--rollouts", 1)
    run, [outcome] = measured["run"], measured["replay"]
    assert outcome["phases"] == ["startup", "exec", "verify", "teardown"]
    counts = ("compared", "differing", "rewards_compared", "rewards_differing")
    assert [outcome[name] for name in counts] == [3, 0, 1, 0]
    assert "limits not applied" not in installation.run("tax", "--run", run, "--scenario", "auto").stdout
    assert "private-task" not in installation.run("export").stdout


def test_inspects_log(harbor, tmp_path):
    import_base_image(harbor)
    log, truth = scripted.run_inspect(harbor, tmp_path / "run")
    truth["startup"] += truth.pop("random wait")
    assert_holds_the_script(log, truth)


def test_mini_swe_agents_trajectory(harbor, tmp_path):
    import_base_image(harbor)
    assert_holds_the_script(*scripted.run_mini_swe_agent(harbor, tmp_path / "run"), first_timed=1)
