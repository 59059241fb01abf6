"""Run in the guest: does the probe's part of a run, and prints the events that it would store, pickled."""

import os
import pickle
import sys
from pathlib import Path

from workers.drivers.contract import Site
from workers.images.store import DEFAULT_LINK
from workers.probes.assignments import Measure
from workers.probes.backend.bench import BackendSpec
from workers.probes.suites.suite import load_suite
from workers.probes.timing.halt import Halt


def main(suite_file, *backends):
    home, suite, told = Path(os.environ["ENVTAX_HOME"]), load_suite(suite_file), []
    specs = [
        BackendSpec(name, name, {}, Site(home / name, home / "images", f"envtax-{name}-"))
        for name in backends
    ]
    Measure(specs, suite_file, suite, suite.scenarios, DEFAULT_LINK, 1, "guest").perform(told.append, Halt())
    print(pickle.dumps(told).hex())


if __name__ == "__main__":
    main(*sys.argv[1:])
