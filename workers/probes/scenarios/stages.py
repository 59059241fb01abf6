"""Turns a suite into stages. The cases of one stage take turns within the same rounds."""

from importlib import import_module
from typing import Any

from measurements.samples import Case
from measurements.scenarios import KINDS
from workers.probes.scenarios.base import Scenario
from workers.probes.scenarios.replay import ReplayScenario
from workers.probes.suites.settings import ScenarioSettings, SuiteSettings, TomlTable

Stage = list[Scenario[Any]]

SCENARIO_TYPES: dict[str, type[Scenario[Any]]] = {
    name: import_module(f"{__package__}.{name}").SCENARIO for name in KINDS
}


def scenario_for(case: Case, settings: ScenarioSettings, suite: SuiteSettings) -> Scenario[Any]:
    is_replay = getattr(settings, "replay", None) is not None
    scenario_type: type[Scenario[Any]] = ReplayScenario if is_replay else SCENARIO_TYPES[case.scenario]
    return scenario_type(case, settings, suite)


def stages_of(suite: SuiteSettings, chosen: TomlTable) -> list[Stage]:
    """`chosen` has each scenario's settings under its name, as a suite's `scenarios` does."""
    return [
        [scenario_for(case, settings, suite) for case in cases]
        for name, scenario_type in SCENARIO_TYPES.items()
        if (settings := getattr(chosen, name))
        for cases in scenario_type.cases_by_stage(KINDS[name], settings)
    ]
