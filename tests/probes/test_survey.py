"""What a sandbox shows of its isolation comes before what its driver says."""

import os

import pytest

from tests.support.probing import command_driver, probe
from tests.support.sandboxes import add_small_image
from workers.drivers.contract import Description, ExecResult, Isolation, Options, Site
from workers.drivers.reference.eager import EagerDriver

WARM = {"warm": {"rounds": 1}}


def test_a_folder_has_none(tmp_path):
    assert probe(command_driver(tmp_path), WARM).facts.isolation is Isolation.NONE


@pytest.mark.skipif(os.geteuid() != 0, reason="the sandboxes require root")
@pytest.mark.parametrize(
    ("kernel", "said", "isolation"),
    [
        (None, None, Isolation.SHARED_KERNEL),
        (None, Isolation.VIRTUAL_MACHINE, Isolation.SHARED_KERNEL),
        (b"Linux version 4.4.0 #1 SMP Sun Jan 10 15:06:54 PST 2016", None, Isolation.USER_SPACE_KERNEL),
        (b"Linux version 6.1.0", Isolation.VIRTUAL_MACHINE, Isolation.VIRTUAL_MACHINE),
        (b"Linux version 6.1.0", None, None),
    ],
)
def test_the_kernel_tells(tmp_path, empty_library, own_store, kernel, said, isolation):
    class Driver(EagerDriver):
        def describe(self):
            return Description(isolation=said)

        def exec(self, name, command):
            result = super().exec(name, command)
            lines = result.output.splitlines(keepends=True)
            shown = (
                b"kernel %s\n" % kernel if kernel and line.startswith(b"kernel ") else line for line in lines
            )
            return ExecResult(result.exit_code, b"".join(shown))

    site = Site(tmp_path / "site", empty_library.folder, "envtax-survey-", own_store.address)
    outcome = probe(Driver(Options(), site), WARM, [add_small_image(empty_library)], own_store)
    assert outcome.facts.isolation is isolation
