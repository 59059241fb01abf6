"""Makes e2b drivers for tests, always aimed at a server that the test started."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from tests.support.probing import site_in
from workers.drivers.contract import DriverError, Image
from workers.drivers.e2b import guard
from workers.drivers.e2b.driver import E2bDriver
from workers.drivers.registry import parse_options

PREFIX = "envtax-test-"
ONE, TWO = f"{PREFIX}one", f"{PREFIX}two"


class Rig:
    """A server, and the drivers that were opened on it."""

    def __init__(self, server, folder):
        self.server, self.faults, self.sandboxes = server, server.faults, server.sandboxes
        self.drivers = []
        self.threads = ThreadPoolExecutor(64)
        self._site = site_in(folder, PREFIX)

    def driver(self, site=None, **changes):
        options = parse_options("e2b", self.server.options(**changes))
        self.drivers.append(E2bDriver(options, replace(self._site, **site or {})))
        return self.drivers[-1]

    def prepared(self, site=None, **changes):
        driver = self.driver(site, **changes)
        driver.prepare(Image("standard"))
        return driver

    def started(self, site=None, **changes):
        """A prepared driver with the sandbox ONE."""
        driver = self.prepared(site, **changes)
        driver.create(ONE)
        return driver

    def close(self):
        for driver in self.drivers:
            driver.close()
        self.threads.shutdown()


@pytest.fixture
def e2b(e2b_server, tmp_path):
    with closing(Rig(e2b_server, tmp_path)) as rig:
        yield rig


@pytest.fixture
def names(monkeypatch):
    """A resolver that knows only what the test puts in `answers`, by the end of the name."""

    class Resolver:
        answers, asked = {}, []

        def __call__(self, host, port):
            self.asked.append(host)
            return next(found for ending, found in self.answers.items() if host.endswith(ending))

    monkeypatch.setattr(guard, "resolve", resolver := Resolver())
    return resolver


def failure(call, *arguments):
    with pytest.raises(DriverError) as caught:
        call(*arguments)
    return str(caught.value)
