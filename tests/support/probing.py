"""Runs the probe in the test's own process, on drivers that the test made."""

import shlex
from dataclasses import dataclass, field

from workers.drivers.command import CommandDriver, CommandOptions
from workers.drivers.contract import Image, Options, Site
from workers.drivers.process import ProcessDriver
from workers.probes import events
from workers.probes.backend.probed import ProbedBackend
from workers.probes.load.rounds import Rounds
from workers.probes.scenarios.stages import stages_of
from workers.probes.suites.suite import Suite
from workers.probes.timing.halt import Halt


def site_in(folder, prefix="envtax-test-"):
    return Site(folder=folder / "site", library=folder / "library", prefix=prefix)


def process_driver(folder, driver=ProcessDriver):
    return driver(Options(), site_in(folder))


def folder_commands(folder, **changes):
    """Options of a `command` backend whose sandboxes are folders. A change is shell text in place of one."""
    folder.mkdir(exist_ok=True)
    scripts = {
        "start": 'mkdir "$1"',
        "exec": 'cd "$1" && exec sh -c "$2"',
        "stop": 'rm -rf "$1"',
        "list": "ls",
        **changes,
    }
    return {
        option: shlex.join(["sh", "-c", f"cd {shlex.quote(str(folder))}; {script}", "-", "{name}"])
        + (" {command}" if option == "exec" else "")
        for option, script in scripts.items()
        if script is not None
    }


def command_driver(folder, **changes):
    return CommandDriver(CommandOptions(**folder_commands(folder / "sandboxes", **changes)), site_in(folder))


def _samples_in(event):
    if isinstance(event, events.SamplesTaken):
        return {(event.backend, event.case): event.samples}
    return event.samples if isinstance(event, events.RoundDone) else {}


@dataclass
class Outcome:
    told: list = field(default_factory=list)

    def samples(self, metric=None, backend=None, **case):
        return [
            sample
            for event in self.told
            for (name, its_case), samples in _samples_in(event).items()
            for sample in samples
            if backend in (None, name) and metric in (None, sample.metric)
            if all(getattr(its_case, key) == value for key, value in case.items())
        ]

    def of_kind(self, kind):
        return [event for event in self.told if isinstance(event, kind)]

    @property
    def facts(self):
        return self.of_kind(events.BackendKnown)[-1].facts

    @property
    def images_prepared(self):
        costs = [*self.facts.preparations, *(event.cost for event in self.of_kind(events.ImagePrepared))]
        return [(cost.image, cost.first) for cost in costs]

    @property
    def errors(self):
        return {sample.error for sample in self.samples() if sample.error}


def probe(
    drivers, scenarios, images=None, store=None, seed=1, halt=None, outcome=None, busy=lambda: None, **suite
):
    """`drivers` is one driver, or several by name. `scenarios` is a suite's table of that name."""
    drivers = drivers if isinstance(drivers, dict) else {"only": drivers}
    suite = Suite.model_validate({"version": 1, "execs": 2, "scenarios": scenarios, **suite})
    counter = store.bytes_served if store else None
    outcome = outcome or Outcome()
    backends = [
        ProbedBackend(name, driver, halt or Halt(), counter, outcome.told.append)
        for name, driver in drivers.items()
    ]
    try:
        rounds = Rounds(
            backends, images or [Image("standard")], outcome.told.append, seed, read_host_busy=busy
        )
        rounds.measure(stages_of(suite, suite.scenarios))
    finally:
        for backend in backends:
            backend.close()
            backend.share_news()
    return outcome
