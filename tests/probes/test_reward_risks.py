"""Each fault that would silently change a reward gets its own finding, and no other."""

import os
import threading
import time

import pytest

from measurements.recorded.check_results import REWARD_RISKS
from tests.support.probing import folder_commands
from tests.support.sandboxes import add_small_image
from workers.drivers.command import CommandDriver, CommandOptions
from workers.drivers.contract import ExecResult, Image, Options, Site
from workers.drivers.reference.eager import EagerDriver
from workers.probes.backend.probed import ProbedBackend
from workers.probes.checks import reward_risks
from workers.probes.checks.conformance import check_conformance
from workers.probes.suites.suite import load_suite
from workers.probes.timing.halt import Halt

pytestmark = pytest.mark.usefixtures("short_idling")
OF_A_FOLDER = {"isolation", "limits"}


def findings_on(driver, image):
    backend = ProbedBackend("checked", driver, Halt())
    try:
        backend.prepare(image)
        findings = {each.point: each for each in check_conformance(backend, load_suite("quick"))}
    finally:
        assert backend.close() == ""
    assert "failed" not in {each.outcome for each in findings.values()}, findings
    assert list(findings)[-len(REWARD_RISKS) :] == list(REWARD_RISKS)
    return findings


def warnings_in(findings):
    return {name: each.detail for name, each in findings.items() if each.outcome == "warning"}


class KeepsTheEnd(EagerDriver):
    def exec(self, name, command):
        result = super().exec(name, command)
        return ExecResult(result.exit_code, result.output[-16_000:])


class KeepsTheStart(EagerDriver):
    def exec(self, name, command):
        result = super().exec(name, command)
        return ExecResult(result.exit_code, result.output[:16_000])


class DropsLargeUploads(EagerDriver):
    def upload(self, name, source, target):
        if source.stat().st_size < 1_000_000:
            super().upload(name, source, target)


class CutsDownloads(EagerDriver):
    def download(self, name, source, target):
        super().download(name, source, target)
        target.write_bytes(target.read_bytes()[:-1])


class Serialises(EagerDriver):
    turn = threading.Lock()

    def exec(self, name, command):
        with self.turn:
            return super().exec(name, command)


class IgnoresUser(EagerDriver):
    def prepare(self, image):
        super().prepare(Image(image.name, image.digest, image.layers, image.env, image.workdir))


class WipesWhenIdle(EagerDriver):
    def exec(self, name, command):
        if time.monotonic() - vars(self).get(name, time.monotonic()) > 1:
            super().exec(name, "rm -rf .envtax-*")
        result = super().exec(name, command)
        vars(self)[name] = time.monotonic()
        return result


@pytest.mark.skipif(os.geteuid() != 0, reason="limits and users need root")
@pytest.mark.parametrize(
    ("driver", "expected"),
    [
        (EagerDriver, {}),
        (KeepsTheEnd, {"whole-output": "a command printed 65,030 bytes, and only 16,000 arrived"}),
        (KeepsTheStart, {"whole-output": "a command printed 65,030 bytes, and only 16,000 arrived"}),
        (DropsLargeUploads, {"file-transfer": "the upload reported success, but no file arrived"}),
        (CutsDownloads, {"file-transfer": "the download reported success, but its digest is wrong"}),
        (Serialises, {"parallel-commands": "it runs one command at a time across all of its sandboxes"}),
        (IgnoresUser, {"user": "commands did not run as the image's USER, 65534:65534"}),
        (WipesWhenIdle, {"keeps-state": "a file was gone after 1.5 s of idling"}),
    ],
)
def test_a_sandbox_with_one_fault_gets_that_warning(
    driver, expected, tmp_path, own_store, empty_library, monkeypatch
):
    if driver is WipesWhenIdle:
        monkeypatch.setattr(reward_risks, "IDLE_SECONDS", 1.5)
    site = Site(
        tmp_path / "site", empty_library.folder, f"envtax-{driver.__name__.lower()}-", own_store.address
    )
    assert warnings_in(findings_on(driver(Options(), site), add_small_image(empty_library))) == expected


def test_a_folder_has_no_isolation_and_no_limits(tmp_path):
    site = Site(tmp_path / "site", tmp_path / "library", "envtax-test-")
    driver = CommandDriver(CommandOptions(**folder_commands(tmp_path / "sandboxes")), site)
    findings = findings_on(driver, Image("standard"))
    assert set(warnings_in(findings)) == OF_A_FOLDER
    assert findings["isolation"].detail == "a sandbox can see this host's files and processes"
    assert "MiB of memory, not the 512 asked for" in findings["limits"].detail
    assert (findings["user"].outcome, findings["file-transfer"].detail) == (
        "not supported",
        "it has no `upload` command",
    )
