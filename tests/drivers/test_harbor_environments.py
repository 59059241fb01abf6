"""What Harbor's hosted environments require of the driver. None of them is contacted."""

import json
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from tests.support.probing import site_in
from tests.support.tools import harbor_tools
from workers.drivers.contract import Unavailable, Unsupported
from workers.probes.backend.bench import BackendSpec

pytestmark = pytest.mark.slow


@pytest.fixture
def open_driver(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1] / "support/scripted"))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))

    def open_driver(python, **options):
        options = {"python": python, "image": "first:1"} | options
        return closing(BackendSpec("harbor", "harbor", options, site_in(tmp_path)).open_driver())

    return open_driver


@pytest.fixture(scope="module")
def python():
    return str(harbor_tools() / "bin/python")


def test_harbors_check_is_given_the_kwargs(python, open_driver):
    kwargs = dict.fromkeys(("cluster_name", "region", "namespace", "registry_location", "registry_name"), "a")
    # It gets past the options, and stops at the program or the credentials that this host lacks.
    with (
        open_driver(python, environment="gke", kwargs=json.dumps(kwargs)) as driver,
        pytest.raises(Unavailable, match="GKE requires"),
    ):
        driver.check()


def test_each_image_and_size_has_a_dockerfile_and_a_name_of_its_own(python, open_driver):
    def definition(driver):
        driver.prepare(None)
        driver.create("box")
        said = driver.exec("box", "").output.decode().split()
        driver.destroy("box")
        return said

    with open_driver(python, environment="recording_environment:Recording") as driver:
        first, again = definition(driver), definition(driver)
        driver.site = replace(driver.site, cpus=2)
        larger = definition(driver)
        driver.options = driver.options.model_copy(update={"image": "second:1"})
        second = definition(driver)
        assert "kwargs" not in str(psutil.Process(driver._connection._process.pid).cmdline())
        driver.site = replace(driver.site, cpus=0.5)
        with pytest.raises(Unsupported, match="only whole CPUs"):
            driver.prepare(None)

    assert first == again
    assert (first[1:], second[1:]) == (["FROM", "first:1"], ["FROM", "second:1"])
    assert len({first[0], larger[0], second[0]}) == 3
