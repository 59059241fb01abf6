"""`transfer`: what it times, and that nothing passes without its proof."""

from collections import Counter

import pytest

from tests.support.probing import command_driver, probe, process_driver
from tests.support.sandboxes import add_small_image, output, start
from workers.drivers.contract import DriverError, ExecResult
from workers.drivers.process import ProcessDriver
from workers.probes.events import NotSupported

SMALL = {"transfer": {"rounds": 1, "large_mb": 2, "small_files": 3, "output_mb": 1}}
EVERY_TRIAL = {"create": 1, "startup": 1, "large_output": 1, "teardown": 1}
FILES = {"upload": 1, "small_upload": 3, "download": 1, "small_download": 3}


def test_a_command_line_moves_files_by_its_own_commands(tmp_path):
    copy = "cp {source} {target}"
    driver = command_driver(tmp_path)
    driver = type(driver)(driver.options.model_copy(update={"upload": copy, "download": copy}), driver.site)
    outcome = probe(driver, SMALL)
    assert (outcome.errors, Counter(each.metric for each in outcome.samples())) == (
        set(),
        EVERY_TRIAL | FILES,
    )


class DropsOneSmallFile(ProcessDriver):
    def upload(self, name, source, target):
        if not target.endswith("small_upload/1"):
            super().upload(name, source, target)


class ChangesOutput(ProcessDriver):
    def exec(self, name, command):
        result = super().exec(name, command)
        return ExecResult(result.exit_code, result.output[:-30_000] + result.output[-29_990:])


@pytest.mark.parametrize(
    ("driver", "metric", "error"),
    [
        (DropsOneSmallFile, "small_upload", "the upload reported success, but no file arrived"),
        (ChangesOutput, "large_output", "the last 64 kB of its output did not arrive unchanged"),
    ],
)
def test_what_did_not_arrive_has_no_duration(tmp_path, driver, metric, error):
    samples = probe(process_driver(tmp_path, driver), SMALL).samples()
    assert [(each.metric, each.error) for each in samples if each.duration_ms is None] == [(metric, error)]


def test_an_e2b_server_without_files_is_not_a_failure(e2b):
    e2b.faults.canned = {r"\w+ /files": (404, b"404 page not found")}
    outcome = probe(e2b.driver(), SMALL)
    assert outcome.errors == set()
    [refusal] = outcome.of_kind(NotSupported)
    assert refusal.metrics == dict.fromkeys(FILES, "its sandboxes do not serve /files (HTTP 404)")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["eager", "bubblewrap"])
def test_a_link_in_a_sandbox_does_not_lead_to_the_host(kind, prepared, empty_library, own_store, tmp_path):
    (tmp_path / "file").write_text("the host's")
    driver = prepared(kind, add_small_image(empty_library), own_store)
    name = start(driver)
    output(driver, name, f"busybox ln -s {tmp_path} /out")
    with pytest.raises(DriverError, match="No such file"):
        driver.upload(name, tmp_path / "file", "/out/written")
    with pytest.raises(DriverError, match="No such file"):
        driver.download(name, "/out/file", tmp_path / "read")
    assert not {"written", "read"} & {path.name for path in tmp_path.iterdir()}
