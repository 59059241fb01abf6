"""Commands are grouped by their program, and long ones can be told apart."""

import pytest

from dashboard.presentation.jobs.commands import told_apart
from measurements.jobs import slow_commands
from measurements.jobs.programs import program_of
from measurements.jobs.slow_commands import CommandTally

PREAMBLE = f"cd /{'deep/' * 50} && source /opt/conda/bin/activate testbed && "


@pytest.mark.parametrize(
    "command",
    [
        "pytest -x",
        f"{PREAMBLE}pytest tests",
        "cd 'a b; c'\nconda activate x; export A=1 && python3.11 -m pytest",
        "PYTHONPATH=. timeout 30 /usr/bin/pytest | tail",
        "(cd src && uv run pytest)",
        "# check the fix\npytest",
        "bash -lc 'cd /repo && pytest -q'",
        'eval "$(conda shell.bash hook)" && conda activate x && pytest',
        "cd /repo || exit 1; pytest",
        "for i in 1 2; do pytest; done",
        "conda run -n testbed pytest",
    ],
)
def test_the_program_of_a_command(command):
    assert program_of(command) == "pytest"


@pytest.mark.parametrize(("command", "program"), [("cd /repo", "cd"), ("bash run.sh", "bash"), ("", "")])
def test_a_command_that_is_no_preamble_is_its_own_program(command, program):
    assert program_of(command) == program


def test_a_program_has_all_of_its_commands_even_once_they_are_forgotten(monkeypatch):
    monkeypatch.setattr(slow_commands, "MOST_COMMANDS", 4)
    tally = CommandTally()
    for number in range(10):
        tally.add(f"{PREAMBLE}pytest test_{number}.py", 1 + number)
        tally.add("ls", 2)
    programs, commands = tally.slowest()
    assert [(each.program, each.runs, each.seconds) for each in programs] == [
        ("pytest", 10, 55),
        ("ls", 10, 20),
    ]
    assert [each.command for each in commands] == ["pytest test_9.py", "ls"]


@pytest.mark.parametrize(
    "shape", ["pytest {long}{name}", "pytest {long}{name} {long}", "pytest {name} {long}"]
)
def test_long_commands_are_shown_where_they_differ(shape):
    names = ("test_one.py", "test_two.py")
    shown = told_apart([shape.format(long="tests/unit/" * 7, name=name) for name in names], 50)
    for name, text in zip(names, shown, strict=True):
        assert text.startswith("pytest ") and name in text and len(text) <= 50
