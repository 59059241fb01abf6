"""`files`: read with the suite, carried by the run, and proved in the sandbox."""

import hashlib
import os
import random
import subprocess
from base64 import b64encode

import pytest

from measurements.errors import InputError
from tests.support.agents import both_scenarios, printed
from tests.support.probing import probe, process_driver
from workers.drivers.process import ProcessDriver
from workers.probes.events import NotSupported
from workers.probes.suites.copied_files import MOST_FILE_BYTES, MOST_FILES
from workers.probes.suites.suite import load_suite

NOT_COPIED = "the suite's files could not be copied in"
SECRET = b"SwordfishSecret"
HEAD = 'version = 1\n[scenarios.episode]\nsteps = ["true", "true"]\nverifier = "true"\n'


def carried(target, content=SECRET, before=1, executable=False):
    return {
        "before": before,
        "target": target,
        "executable": executable,
        "base64": b64encode(content).decode(),
    }


def suite_with(folder, files):
    (folder / "suite.toml").write_text(f"{HEAD}files = {files}\n")
    return load_suite(str(folder / "suite.toml"))


def with_file(tmp_path, driver=ProcessDriver, *files):
    scenarios = both_scenarios(
        steps=["true"], verifier="true", reward="any", files=[*files] or [carried("a")]
    )
    return probe(process_driver(tmp_path, driver), scenarios, warm_up=0)


AWKWARD = b"-n %s \\0001 '\0" + b"12\n" + bytes(range(256)) + random.Random(0).randbytes(70_000)
FILES = [
    carried("-it's $a/da\\ta", AWKWARD, before=2),
    carried("empty", b"", before=2),
    carried("tests/check", b"#!/bin/sh\n[ -e done -a -f empty -a ! -s empty ]\n", "verifier", True),
]
STEPS = [
    "[ -e empty ] || echo not yet",
    "cat ./-it*/da* | sha256sum",
    "[ -e tests ] || echo hidden; mkdir tests; echo true > tests/check; : > done",
]
PRINTED = ["not yet", f"{hashlib.sha256(AWKWARD).hexdigest()}  -", "hidden"]
VERIFIER = "tests/check"


def test_files_arrive_whole_and_no_earlier_than_asked(tmp_path):
    scenarios = both_scenarios(steps=STEPS, verifier=VERIFIER, files=FILES)
    outcome = probe(process_driver(tmp_path), scenarios, warm_up=0)
    assert printed(outcome) == PRINTED
    assert [each.reward for each in outcome.samples("verify")] == [1, 1]


def test_the_most_files_with_long_names_arrive(tmp_path):
    files = [carried(f"{'d' * 200}/{number}", b"%d" % number) for number in range(MOST_FILES)]
    assert not with_file(tmp_path, ProcessDriver, *files).errors


class Garbling(ProcessDriver):
    def exec(self, name, command):
        return super().exec(name, command.replace("Sword", "Sward"))


class Quoting(ProcessDriver):
    def exec(self, name, command):
        if "printf" in command:
            raise subprocess.CalledProcessError(1, command)
        return super().exec(name, command)


def test_a_damaged_file_fails_the_trial(tmp_path):
    outcome = with_file(tmp_path, Garbling)
    assert outcome.errors == {f"{NOT_COPIED}: a arrived with the wrong digest"}
    assert not outcome.samples("step")


def test_a_drivers_error_does_not_give_a_file_away(tmp_path):
    cause = f"{NOT_COPIED}: the driver raised CalledProcessError while writing them"
    assert with_file(tmp_path, Quoting).errors == {cause, f"lost: {cause}"}


def test_a_target_that_cannot_be_made_is_named(tmp_path):
    [error] = with_file(tmp_path, ProcessDriver, carried(".envtax-marker/a")).errors
    assert error.startswith(f"{NOT_COPIED}: mkdir exited with status 1")
    assert ".envtax-marker" in error


def test_nothing_is_copied_to_a_path_of_the_host(tmp_path):
    outcome = with_file(tmp_path, ProcessDriver, carried(str(tmp_path / "outside")))
    assert ["on the host itself" in each.reason for each in outcome.of_kind(NotSupported)] == [True, True]
    assert not (tmp_path / "outside").exists()


def test_a_verifier_that_the_files_alone_satisfy_proves_nothing(tmp_path):
    scenarios = both_scenarios(steps=[": > a"], verifier="[ -e a ]")
    scenarios["rollouts"]["files"] = [carried("a")]
    outcome = probe(process_driver(tmp_path), scenarios)
    assert [each.error for each in outcome.samples("verify")] == [
        "",
        "the verifier gives a reward of 1 before any step, so it proves nothing",
    ]


def test_files_and_folders_are_read_from_beside_the_suite(tmp_path):
    (tmp_path / "tests/deep").mkdir(parents=True)
    (tmp_path / "tests/deep/run.sh").write_bytes(b"\r\n\xff")
    (tmp_path / "tests/deep/run.sh").chmod(0o755)
    (tmp_path / "fix").write_bytes(SECRET)
    entries = (
        '[{source = "tests", target = "/t", before = "verifier"}, {source = "./fix", before = 2},'
        ' {source = "fix", target = "in/", before = 1}]'
    )
    assert suite_with(tmp_path, entries).model_dump()["scenarios"]["episode"]["files"] == [
        carried("in/fix"),
        carried("fix", before=2),
        carried("/t/deep/run.sh", b"\r\n\xff", "verifier", True),
    ]


def test_results_are_set_apart_by_what_is_copied_and_not_by_where_it_was_kept(tmp_path):
    suites = []
    for name, content in [("a", "same"), ("b", "same"), ("c", "other")]:
        (tmp_path / name).write_text(content)
        suites.append(suite_with(tmp_path, f'[{{source = "{name}", target = "t", before = 1}}]'))
    a, b, c = ((each.digest, each.scenarios.as_conditions()["episode"]["files"]) for each in suites)
    assert a == b
    assert not {*a} & {*c}
    assert a[1].startswith("digest ")
    assert suite_with(tmp_path, "[]").scenarios.episode.files is None


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ('source = "absent", before = 1', "absent': No such file"),
        ('source = "/a", before = 1', "must be relative to the suite file"),
        ('source = "a", target = "../a", before = 1', "a `target` with no .. in it"),
        ("source = 'sub\\a', before = 1", "files.0.source: must have / between its parts"),
        ('source = "a"', "files.0.before: must be given"),
        ('source = "a", before = 0', "must be a step's number"),
        ('source = "a", before = true', "must be a step's number"),
        ('source = "a", before = 3', "before step 3, but the last step is 2"),
        ('source = "a", before = 1, base64 = ""', "files.0.base64: unknown key"),
        ('source = "a", before = 1}, {source = "./a", before = 1', "two files are copied to 'a'"),
        ('source = "a", before = 1}, {source = "large", before = 1', "larger than the limit of 4 MiB"),
        ('source = "many", before = 1', "more than the limit of 500 files"),
        ('source = "empty", before = 1', "contains no files"),
        ('source = "pipe", before = 1', "is a pipe, a device or a link to a folder"),
    ],
)
def test_a_bad_entry_is_refused_with_its_cause(tmp_path, entry, cause):
    (tmp_path / "a").write_text("a")
    (tmp_path / "large").write_bytes(bytes(MOST_FILE_BYTES))
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "empty").mkdir()
    (tmp_path / "many").mkdir()
    for number in range((MOST_FILES + 1) * ("many" in entry)):
        (tmp_path / f"many/{number}").touch()
    with pytest.raises(InputError) as refusal:
        suite_with(tmp_path, f"[{{{entry}}}]")
    assert cause in str(refusal.value)
