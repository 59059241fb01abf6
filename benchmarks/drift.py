"""How often drift is flagged, in steady series and in those that double, on seeded made-up data.

Every flag comes through `summarize`, as a run's would.
"""

import sys

import numpy as np

from benchmarks.calibration import MAX_FALSE_ALARMS, SHAPES
from benchmarks.figures import show
from measurements.samples import Case, Sample
from measurements.statistics.summary import summarize

MIN_POWER = 0.95
# The series on which that power is promised.
TARGET_NOISE, TARGET_UNITS = "lognormal 0.15", 30
UNITS = (18, 20, 30, 50, 100)
# A share near 5% is then known to within a point or so.
REPEATS = 1000

# The noise of calibration's drifting shape is lognormal, and here the trend is added apart.
NOISES = {TARGET_NOISE: SHAPES["drifting"]} | {name: SHAPES[name] for name in SHAPES if name != "drifting"}


def flagged_share(noise: str, units: int, growth: float, repeats: int) -> float:
    """Of series whose true time grows in a straight line, from the first unit to the last, by `growth`."""
    random = np.random.default_rng([list(NOISES).index(noise), units, round(100 * growth)])
    flagged = 0
    for _ in range(repeats):
        durations = 100 * np.linspace(1, growth, units) * NOISES[noise](random, units)
        samples = (Sample(n, "startup", duration_ms=ms, round=n) for n, ms in enumerate(durations.tolist()))
        drift = summarize(Case("warm"), samples).metrics["startup"].drift
        flagged += bool(drift and drift.flagged)
    return flagged / repeats


def _table(title: str, growth: float, repeats: int) -> dict[tuple[str, int], float]:
    print(f"{title:22}", *(f"{f'n={units}':>6}" for units in UNITS))
    shares: dict[tuple[str, int], float] = {}
    for noise in NOISES:
        row = {(noise, units): flagged_share(noise, units, growth, repeats) for units in UNITS}
        print(f"  {noise:20}", *(f"{100 * share:6.1f}" for share in row.values()), flush=True)
        shares |= row
    return shares


def main(repeats: int = REPEATS) -> None:
    print(f"Percent flagged, of {repeats} simulated series of n units.")
    steady = _table("steady", 1, repeats)
    _table("60% slower at the end", 1.6, repeats)
    doubling = _table("doubling", 2, repeats)
    show("steady series flagged, at worst", 100 * max(steady.values()), "%", at_most=100 * MAX_FALSE_ALARMS)
    power = doubling[TARGET_NOISE, TARGET_UNITS]
    show(f"doubling over {TARGET_UNITS} units, {TARGET_NOISE}", 100 * power, "%", at_least=100 * MIN_POWER)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
