"""The tests' host need not run systemd, so a script stands in for `systemd-run`."""

import os
import subprocess
import sys

import pytest

from workers.host import delegated_scope


@pytest.mark.parametrize(
    ("here", "systemd_run", "enters"),
    [
        (set(), "echo cpu memory", True),
        (set(), "echo memory", True),
        ({"memory"}, "echo memory", False),
        (set(), "echo", False),
        (set(), "echo Failed to connect to bus; exit 1", False),
        (set(), None, False),
        ({"cpu", "memory"}, "echo cpu memory", False),
    ],
)
def test_a_scope_is_entered_only_if_it_allows_more_limits(here, systemd_run, enters, tmp_path, monkeypatch):
    stand_in(tmp_path, monkeypatch, systemd_run)
    monkeypatch.setattr(delegated_scope, "limits_here", lambda: here)
    assert bool(delegated_scope.scope_prefix()) == enters


@pytest.mark.parametrize(("user", "manager"), [(0, "--system"), (1000, "--user")])
def test_the_trial_runs_in_the_scope_and_says_what_it_may_limit(user, manager, tmp_path, monkeypatch):
    really_here = delegated_scope.limits_here()
    script = f'echo "$@" >{tmp_path}/asked; until [ "$1" = -- ]; do shift; done; shift; "$@" >{tmp_path}/said'
    stand_in(tmp_path, monkeypatch, script)
    monkeypatch.setattr(delegated_scope, "limits_here", set)
    monkeypatch.setattr(os, "geteuid", lambda: user)
    delegated_scope.scope_prefix()
    assert {manager, "--scope", "--property=Delegate=yes"} <= set((tmp_path / "asked").read_text().split())
    assert set((tmp_path / "said").read_text().split()) == really_here


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        (["/bin/sh", "-c", 'echo "$0"; exit 3', "two words"], 3, "two words\n"),
        (["no-such-program"], 1, "envtax: cannot run no-such-program: No such file or directory\n"),
        ([], 1, "Name a command to run, such as: envtax measure eager docker\n"),
    ],
)
def test_it_becomes_the_command(command, status, said, tmp_path, monkeypatch):
    stand_in(tmp_path, monkeypatch, None)
    done = subprocess.run(
        [sys.executable, "-m", delegated_scope.__name__, *command], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout + done.stderr) == (status, said)


def stand_in(folder, monkeypatch, script):
    monkeypatch.setenv("PATH", str(folder))
    if script:
        (folder / "systemd-run").write_text(f"#!/bin/sh\n{script}\n")
        (folder / "systemd-run").chmod(0o755)
