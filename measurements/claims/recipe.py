"""The command that would give a claim its evidence."""

import shlex
from collections.abc import Sequence

from measurements.claims.models import ClaimTest
from measurements.samples import Case
from measurements.selection.cases import warm_and_cold

PLACEHOLDER = "BACKEND"
"""Stands for a backend that staff have attested to be the claim's system."""


def measure_command(tests: Sequence[ClaimTest]) -> str:
    """Blank where no test needs samples."""
    tests = [test for test in tests if test.kind != ClaimTest.Kind.SUM]
    if not tests:
        return ""
    backends = dict.fromkeys(
        name for test in tests for name in (test.backend or PLACEHOLDER, test.baseline) if name
    )
    names = dict.fromkeys(case.scenario for test in tests for case in _cases(test))
    scenarios = [word for name in names for word in ("--scenario", name)]
    return shlex.join(["envtax", "measure", *backends, "--suite", "standard", *scenarios])


def _cases(test: ClaimTest) -> Sequence[Case]:
    case = Case(test.scenario, test.cache)
    return warm_and_cold(case) if "cold_share" in test.profile else [case]
