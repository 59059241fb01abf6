import signal

import pytest

from tests.support.gated import add_command_backend
from tests.support.installation import Installation
from tests.support.residue import residue_of
from tests.support.servers import wait_until


def test_it_measures_on_an_empty_data_folder(tmp_path):
    installation = Installation(tmp_path)
    answer = installation.json("measure", "process", "--trials", "2")
    assert answer["status"] == "finished"
    rows = installation.export("--run", answer["run"][:8])
    assert [row["metric"] for row in rows] == ["create", "startup", *["exec"] * 5, "teardown"] * 2
    assert {(row["backend"], row["origin"], row["status"], row["suite"], row["link"]) for row in rows} == {
        ("process", "measured", "ok", "quick", "")
    }
    assert all(float(row["duration_ms"]) > 0 for row in rows)


def test_backends_that_fail_or_cannot_run_are_named_and_the_others_go_on(installation, tmp_path):
    add_command_backend(installation, "[bold]mute", tmp_path / "mute", exec="true")
    done = installation.run("measure", "process", "[bold]mute", "docker", "--trials", "1", status=1)
    assert "had no successful trial: [bold]mute, docker." in done.stderr
    assert "is finished" in done.stdout
    assert "[bold]mute  every trial failed: missing output" in done.stdout
    assert "cannot run: no container engine" in done.stdout
    assert "To fix it:" in done.stdout
    assert {(row["backend"], row["status"], bool(row["duration_ms"])) for row in installation.export()} == {
        ("process", "ok", True),
        ("[bold]mute", "failed", False),
    }


def test_ctrl_c_in_mid_trial_removes_the_sandbox_and_marks_the_run(installation, tmp_path):
    folder = tmp_path / "sandboxes"
    add_command_backend(installation, "stuck", folder, exec=': > "$1/busy"; exec sleep 600')
    measuring = installation.start("measure", "stuck")
    wait_until(lambda: list(folder.glob("*/busy")), "a trial to hang")
    measuring.send_signal(signal.SIGINT)
    assert measuring.wait(60) == 1
    assert "is interrupted" in measuring.log.read_text()
    assert not list(folder.iterdir())
    assert residue_of(installation) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["measure", "process", "--trials", "many"], "'many' is not a valid int"),
        (["measure", "eager", "--image", "absent"], "no image is called 'absent'"),
        (["mesure"], "no command is called 'mesure'"),
        (["backend", "remove", "b\udcffd"], "is not valid text"),
    ],
)
def test_bad_input_is_one_line_and_status_two(installation, arguments, message):
    done = installation.run(*arguments, status=2)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert message in done.stderr


def test_doctor_explains_what_cannot_run(installation):
    backends = {each["backend"]: each for each in installation.json("doctor")["backends"]}
    assert backends["process"]["can_run"]
    assert not backends["docker"]["can_run"]
    assert backends["docker"]["reason"] and backends["docker"]["remedy"]
