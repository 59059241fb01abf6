"""Is the observed tax true, and how many rollouts can one process keep on time?"""

import os
import sys

from benchmarks.rollouts import coverage, empty, real, truth

PARTS = {
    "coverage": coverage.main,
    "truth": truth.main,
    "empty": empty.main,
    "thousand": real.thousand,
    "capacities": real.capacities,
    "soak": real.soak,
}


def main() -> None:
    chosen = os.environ.get("ENVTAX_ROLLOUTS_PARTS", ",".join(PARTS)).split(",")
    if not set(chosen) <= set(PARTS):
        sys.exit(f"ENVTAX_ROLLOUTS_PARTS chooses among {','.join(PARTS)}")
    for part in chosen:
        PARTS[part]()
