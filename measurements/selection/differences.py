"""How much longer each phase takes on one backend than on another, from their summaries."""

import numpy as np

from measurements.jobs.replay_times import bounded
from measurements.jobs.schedule.changes.backend import Difference
from measurements.selection.taxes import Taxed
from measurements.statistics.intervals import Floats, bootstrap_interval
from measurements.tax.evidence import Evidence, gather
from measurements.tax.mix import EXEC, STARTUP, TEARDOWN, VERIFY

_COLUMNS = {"startup": STARTUP, "exec": EXEC, "verify": VERIFY, "teardown": TEARDOWN}


def mean_seconds(taxed: Taxed) -> dict[str, float]:
    """By phase, for those that were measured. For `exec`, of one command."""
    evidence = _evidence(taxed)
    return {phase: float(its) for phase, its in _by_phase(evidence, evidence.measured.parts).items()}


def difference_between(other: Taxed, own: Taxed) -> Difference:
    theirs, ours = mean_seconds(other), mean_seconds(own)
    seconds = {phase: theirs[phase] - its for phase, its in ours.items() if phase in theirs}
    both = _evidence(other), _evidence(own)
    if not all(each.has_bounds for each in both):
        return Difference(seconds)
    # All backends draw the same units, so a shift makes two of them independent.
    drawn, own_drawn = (_by_phase(each, np.roll(each.resampled.parts, by, 0)) for by, each in enumerate(both))
    units = min(each.units for each in both)
    return bounded(
        seconds, {phase: bootstrap_interval(drawn[phase] - own_drawn[phase], units) for phase in seconds}
    )


def _evidence(taxed: Taxed) -> Evidence:
    evidence = gather(taxed.warm.summary, taxed.cold.summary, taxed.tax.profile)
    assert evidence
    return evidence


def _by_phase(evidence: Evidence, parts: Floats) -> dict[str, Floats]:
    found = {phase: parts[..., column] for phase, column in _COLUMNS.items()}
    found["startup"] = np.maximum(found["startup"] - _first_command_seconds(evidence), 0)
    found["exec"] = found["exec"] / evidence.commands
    has_verifier = all(costs.verify_ms for costs, _ in evidence.shares)
    missing = {*evidence.unknown_phases, *["verify"] * (not has_verifier)}
    return {phase: its for phase, its in found.items() if phase not in missing}


def _first_command_seconds(evidence: Evidence) -> float:
    """Our startup ends with a command, and a job's has none. It is 0 where a file does not tell it apart.

    Where it takes longer than another command, it waited for the sandbox, which is a part of starting.
    """
    ms = {name: each.median_ms for name, each in evidence.summaries[0].metrics.items() if each.median_ms}
    if not {"startup", "create"} <= ms.keys():
        return 0
    return min(ms["startup"] - ms["create"], ms.get("exec", ms.get("step", 0))) / 1000
