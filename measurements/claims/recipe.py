"""The command that would give a claim its evidence."""

import math
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from measurements.claims.models import ClaimTest
from measurements.claims.readings import trials_for_interval
from measurements.samples import Case
from measurements.scenarios import KINDS, Load
from measurements.selection.cases import warm_and_cold

PLACEHOLDER = "BACKEND"
"""In place of a backend that staff have attested to be the claim's system."""
OWN_SUITE = "SUITE.toml"
"""In place of a suite file, for rollouts that no shipped suite runs."""
_SUITES_OF_ROLLOUTS = {
    "": "standard",
    Case("rollouts", synchronous=True, cold_share=1).variant: "claims",
}
# The built-in real backends that have cold starts.
_FOR_A_SPREAD = ("docker", "gvisor")


class Recipe(NamedTuple):
    command: str
    needs_the_system: bool
    needs_a_suite: bool


def recipe_for(tests: Sequence[ClaimTest]) -> Recipe | None:
    """None where no test needs samples."""
    if not (tests := [test for test in tests if test.reads_runs and test.is_well_formed]):
        return None
    backends = dict.fromkeys(name for test in tests for name in _backends(test) if name)
    variants = [test.variant for test in tests if KINDS[test.scenario].load is Load.IN_FLIGHT]
    suite = _SUITES_OF_ROLLOUTS.get(max(variants, default=""))
    words = ["envtax", "measure", *backends, "--suite", suite or OWN_SUITE]
    for name in dict.fromkeys(case.scenario for test in tests for case in _cases(test)):
        words += ["--scenario", name]
    if percentile := max(test.percentile or 0 for test in tests):
        words += ["--trials", str(100 * math.ceil(trials_for_interval(percentile) / 100))]
    return Recipe(shlex.join(words), PLACEHOLDER in backends, suite is None)


def _backends(test: ClaimTest) -> Sequence[str]:
    return _FOR_A_SPREAD if test.kind == test.Kind.SPREAD else (test.backend or PLACEHOLDER, test.baseline)


def _cases(test: ClaimTest) -> Sequence[Case]:
    case = Case(test.scenario, test.cache)
    return warm_and_cold(case) if "cold_share" in test.profile else [case]
