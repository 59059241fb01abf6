"""Turns a suite into stages. The cases of one stage take turns within the same rounds."""

from importlib import import_module
from typing import Any

from measurements.scenarios import KINDS
from workers.probes.scenarios.base import Scenario
from workers.probes.settings import SuiteSettings, Table

Stage = list[Scenario[Any]]

SCENARIO_TYPES: dict[str, type[Scenario[Any]]] = {
    name: import_module(f"{__package__}.{name}").SCENARIO for name in KINDS
}


def stages_of(suite: SuiteSettings, chosen: Table) -> list[Stage]:
    """`chosen` has each scenario's settings under its name, as a suite's `scenarios` does."""
    return [
        [scenario_type(case, settings, suite) for case in cases]
        for name, scenario_type in SCENARIO_TYPES.items()
        if (settings := getattr(chosen, name))
        for cases in scenario_type.cases_by_stage(KINDS[name], settings)
    ]
