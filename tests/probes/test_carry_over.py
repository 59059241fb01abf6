"""`carry_over`: a step starts where the one before ended, with what it exported."""

import shutil
import subprocess

import pytest

from tests.support.agents import both_scenarios, printed
from tests.support.probing import probe, process_driver
from workers.probes.suites.suite import Suite
from workers.probes.timing.proof import Proof

STEPS = [
    "mkdir 'a b' && cd 'a b' && export WORD=\"it's \\$5\"; exit 3",
    'echo "${PWD##*/}: $WORD"; : > made',
]
PRINTED = ["", "a b: it's $5"]
VERIFIER = '[ -e "a b/made" ] && [ -z "$WORD" ]'


def test_steps_share_a_folder_and_variables_and_the_verifier_does_not(tmp_path):
    scenarios = both_scenarios(steps=STEPS, verifier=VERIFIER, carry_over=True)
    outcome = probe(process_driver(tmp_path), scenarios, warm_up=0)
    assert printed(outcome) == PRINTED
    assert [each.exit_code for each in outcome.samples("step")] == [3, 0] * 2
    assert [each.work for each in outcome.samples("step")] == STEPS * 2
    assert [each.reward for each in outcome.samples("verify")] == [1, 1]


def test_by_default_each_step_has_a_new_shell(tmp_path):
    outcome = probe(process_driver(tmp_path), both_scenarios(steps=STEPS, verifier=VERIFIER))
    assert outcome.errors == {"the verifier gave a reward of 0, not 1"}


@pytest.mark.parametrize("shell", [["dash"], ["bash"], ["bash", "--posix"], ["busybox", "sh"]], ids=" ".join)
@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["export A='1\nexport B=2'", ":", 'echo "$A|$B"'], "1\nexport B=2|"),
        (["unset GIVEN", 'echo "${GIVEN-gone}"'], "gone"),
        ([":", ":", 'echo "$GIVEN"'], "by the image"),
        (["PLAIN=1", 'echo "${PLAIN-gone}"'], "gone"),
        (["export PATH=/nowhere state=1 status=9", 'echo "$PATH $state $status"'], "/nowhere 1 9"),
        (["mkdir a b; cd a", "cd ../b", 'cd - >/dev/null; echo "${PWD##*/}"'], "a"),
        (["mkdir a; cd a; rmdir ../a", 'echo "${PWD##*/}"'], "work"),
        (["export A=1", "set -Ceux; export A=2; false", 'echo "$A" $#'], "2 0"),
        (["export A=1", "rm -f .envtax-*", 'echo "$A"'], "1"),
    ],
)
def test_what_carries_over_in_each_shell(tmp_path, shell, steps, expected):
    folder = tmp_path / "work"
    folder.mkdir()
    (folder / ".envtax-state").write_text("7\n")
    env = {"PATH": "/usr/bin:/bin", "GIVEN": "by the image", "odd.name": "x"}
    for step in steps:
        proof = Proof.holding(7, step, carry_over=True)
        words = [shutil.which(shell[0]), *shell[1:], "-c", proof.command]
        done = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == step.endswith("false")
    assert done.stdout + done.stderr == f"{expected}\n\n{proof.answer} {proof.state_answer}\n"


def test_only_turning_it_on_sets_a_suite_apart():
    plain, off, on = (
        Suite.model_validate({"version": 1, "scenarios": {"episode": settings}})
        for settings in ({}, {"carry_over": False}, {"carry_over": True})
    )
    assert plain.digest == off.digest != on.digest
    assert off.scenarios.as_conditions() == {}
    assert on.scenarios.as_conditions() == {"episode": {"carry_over": "true"}}
