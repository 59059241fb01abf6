"""Is the observed tax true, and how many rollouts can one process keep on time?"""

from benchmarks.rollouts import coverage, empty, real, truth
from benchmarks.workplace import run_parts

PARTS = {
    "coverage": coverage.main,
    "truth": truth.main,
    "empty": empty.main,
    "thousand": real.thousand,
    "capacities": real.capacities,
    "soak": real.soak,
}


def main() -> None:
    run_parts("ENVTAX_ROLLOUTS_PARTS", PARTS)
