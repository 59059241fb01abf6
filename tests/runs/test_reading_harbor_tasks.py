"""What envtax makes of a task's folder and of its reward file, without an engine."""

import pytest

from measurements.errors import InputError
from tests.support.harbor import copy_task
from workers.drivers.contract import DriverError
from workers.images.steps import silently
from workers.probes.scenarios.harbor_task import reward_in
from workers.probes.suites.suite import load_suite
from workers.runs.harbor_tasks import folders


@pytest.fixture
def read(monkeypatch, empty_library):
    monkeypatch.setattr(folders, "image_for", lambda name, *_: f"{name}.task-0")
    return lambda *paths: folders.read_tasks(list(map(str, paths)), empty_library, silently)


def test_a_task_has_its_size_and_its_tests_come_after_its_solution(read, tmp_path):
    [task] = read(copy_task(tmp_path, "Add Numbers", "base"))
    assert (task.name, task.cpus, task.memory_mb, task.network, task.deadline_seconds) == (
        "add-numbers",
        1,
        256,
        None,
        60,
    )
    assert [(file.before, file.target) for file in task.files] == [
        (1, "/solution/solve.sh"),
        ("verifier", "/tests/test.sh"),
    ]


def test_an_older_task_on_a_named_image_is_read(read, tmp_path):
    folder = copy_task(tmp_path, "old", "base", without=["Dockerfile", "solution"])
    config = (
        'version = "1.0"\r\n[environment]\r\ndocker_image = "a"\r\nmemory = "2G"\r\nallow_internet = false'
    )
    (folder / "task.toml").write_text(config, encoding="utf-8-sig")
    (folder / "tests/test.sh").write_text("echo 1 > /logs/verifier/reward.txt")
    [task] = read(tmp_path, folder)
    assert (task.memory_mb, task.network, task.solution) == (2048, False, "")
    assert task.verifier.endswith("bash /tests/test.sh")
    assert [file.target for file in task.files] == ["/tests/test.sh", "numbers.txt"]


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ('[[steps]]\nname = "a"', "it needs several steps"),
        ('[environment]\nos = "windows"', "it needs the windows operating system"),
        ('[environment]\nnetwork_mode = "allowlist"', "limited to some hosts"),
        ('[agent]\nnetwork_mode = "no-network"', "a network that changes"),
        ('[verifier]\nenvironment_mode = "separate"', "a second sandbox"),
        ('[agent]\nuser = "agent"', "one user for its solution and another"),
        ('[verifier.env]\nKEY = "${KEY}"', "variables from this host's environment"),
    ],
)
def test_what_a_task_needs_and_we_lack_is_named(read, tmp_path, config, reason):
    (copy_task(tmp_path, "task", "base") / "task.toml").write_text(config)
    [task] = read(tmp_path)
    assert reason in task.unsupported
    assert (task.image, task.files) == ("", [])


def test_a_link_out_of_a_task_is_not_followed(read, tmp_path):
    (tmp_path / "key").write_text("secret")
    (copy_task(tmp_path, "task", "base") / "tests/data").symlink_to(tmp_path / "key")
    assert read(tmp_path)[0].unsupported == "its tests/data is a link that leads out of the task"


def test_bad_folders_are_refused(read, tmp_path):
    with pytest.raises(InputError, match="there is no such folder"):
        read(tmp_path / "absent")
    with pytest.raises(InputError, match="in it or in its immediate subfolders"):
        read(tmp_path)
    first, second = (copy_task(tmp_path, name, "base") for name in ("a_b", "a-b"))
    with pytest.raises(InputError, match="would both be called a-b"):
        read(first, second)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('memory = "much"', "memory: must be a size such as 512M or 2G"),
        ('workdir = "app"', "workdir: must be a path that starts with /"),
        ('env = {1A = "b"}', "env.1A.[key]: must be letters, digits and _"),
        ('env = {A = "\\u0000"}', "env.A: must not contain a NUL character"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_rule_in_words(tmp_path, read, line, message):
    task = copy_task(tmp_path, "mine", "base")
    (task / "task.toml").write_text(f"[environment]\n{line}")
    with pytest.raises(InputError) as refusal:
        read(task)
    assert f"mine/task.toml: environment.{message}" in str(refusal.value)


def test_a_suite_file_cannot_hold_tasks(tmp_path):
    (tmp_path / "suite.toml").write_text('version = 1\n[scenarios.episode]\ntasks = [{name = "a"}]')
    with pytest.raises(InputError, match="with --task FOLDER"):
        load_suite(str(tmp_path / "suite.toml"))


def answer(file, text):
    return f"noise\nenvtax-reward</logs/verifier/reward.{file}\n{text}>envtax-reward\n".encode()


@pytest.mark.parametrize(
    ("file", "text", "reward"),
    [("txt", "0.5\r\n", 0.5), ("json", '{"time": 3, "reward": 1}', 1), ("json", '{"passed": 0}', 0)],
)
def test_a_reward_is_read(file, text, reward):
    assert reward_in(answer(file, text)) == reward


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (b"", "the tests wrote neither"),
        (answer("txt", ""), "does not contain a reward"),
        (answer("txt", "nan"), "does not contain a finite number"),
        (answer("json", '{"reward": "1"}'), "does not contain a finite number"),
        (answer("json", '{"a": 1, "b": 0}'), 'contains 2 values, and none is called "reward"'),
    ],
)
def test_what_is_no_reward_is_never_taken_for_0(output, message):
    with pytest.raises(DriverError, match=message):
        reward_in(output)
