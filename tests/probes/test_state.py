import os
import shutil

import pytest

from tests.support.probing import probe, process_driver
from workers.drivers.contract import Unsupported
from workers.drivers.process import ProcessDriver
from workers.probes.events import NotSupported

ONE_TRIAL = {"state": {"rounds": 1}}


class Copying(ProcessDriver):
    """Keeps state honestly, as copies of a folder."""

    def pause(self, name):
        pass

    def resume(self, name):
        pass

    def snapshot(self, name):
        self.fork(name, f"saved-{name}")
        return f"saved-{name}"

    def restore(self, snapshot, name):
        Copying.fork(self, snapshot, name)

    def fork(self, name, child):
        shutil.copytree(self.site.folder / name, self.site.folder / child)


class ForgetsOnResume(Copying):
    def resume(self, name):
        self.destroy(name)
        self.create(name)


class SavesNothing(Copying):
    def snapshot(self, name):
        return name


class SharesWrites(Copying):
    def fork(self, name, child):
        if not child.endswith("-child"):
            return super().fork(name, child)
        return shutil.copytree(self.site.folder / name, self.site.folder / child, copy_function=os.link)


def test_honest_state_gives_every_metric(tmp_path):
    driver = process_driver(tmp_path, Copying)
    outcome = probe(driver, ONE_TRIAL)
    assert not outcome.errors
    assert [sample.metric for sample in outcome.samples()] == [
        *("create", "startup", "pause", "resume_call", "resume", "snapshot", "fork", "teardown")
    ]


@pytest.mark.parametrize(
    ("cheat", "metric", "cause"),
    [
        (ForgetsOnResume, "resume", "exited with status"),
        (SavesNothing, "snapshot", "does not contain the state that was saved"),
        (SharesWrites, "fork", "also changed its parent"),
    ],
)
def test_state_that_does_not_survive_fails_its_metric(tmp_path, cheat, metric, cause):
    last = probe(process_driver(tmp_path, cheat), ONE_TRIAL).samples()[-1]
    assert (last.metric, last.duration_ms) == (metric, None)
    assert cause in last.error


def test_what_a_server_refuses_is_not_supported_and_no_failure(tmp_path):
    class NoFork(Copying):
        def fork(self, name, child):
            if child.endswith("-child"):
                raise Unsupported("this server has no fork")
            super().fork(name, child)

    outcome = probe(process_driver(tmp_path, NoFork), ONE_TRIAL)
    assert not outcome.errors
    assert outcome.of_kind(NotSupported)[-1].metrics == {"fork": "this server has no fork"}


def test_a_backend_with_no_ability_gives_the_reasons(tmp_path):
    [told] = probe(process_driver(tmp_path), ONE_TRIAL).of_kind(NotSupported)
    assert told.reason == "it cannot pause a sandbox; it cannot snapshot a sandbox; it cannot fork a sandbox"
