"""Gathers a job's findings, says each thing once, and ranks them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from measurements.jobs.findings.commands import slow_programs, slowest_programs, timeouts
from measurements.jobs.findings.finding import Finding
from measurements.jobs.findings.fixes import Fixes
from measurements.jobs.findings.lost import lost_rollouts
from measurements.jobs.findings.phases import constant_phases, crowded_starts, largest_phases
from measurements.jobs.findings.tasks import slow_tasks
from measurements.jobs.findings.waits import full_slots, start_queue, stragglers
from measurements.jobs.schedule.ranking import WORTH_CHANGING
from measurements.jobs.schedule.recorded import RecordedJob
from measurements.jobs.slow_commands import SlowProgram
from measurements.jobs.tally import RolloutFigures

ByBackend = Mapping[str, Sequence[RolloutFigures]]


def findings_of(
    job: RecordedJob | None,
    rollouts: Sequence[RolloutFigures],
    by_backend: ByBackend,
    of_no_backend: Sequence[RolloutFigures],
    programs: Sequence[SlowProgram],
) -> list[Finding]:
    """The largest saving first, and lost rollouts last."""
    places = {backend: f" on {backend}" * (len(by_backend) > 1) for backend in by_backend}
    if job and job.columns.totals.any():
        found = _ranked(Fixes(job, [each for each in rollouts if each.cost]), by_backend, places)
    else:
        found = list(slowest_programs(programs))
    for backend, where in places.items():
        found += lost_rollouts(by_backend[backend], where)
    return [*found, *lost_rollouts(of_no_backend, " that never started")]


def _ranked(fixes: Fixes, by_backend: ByBackend, places: Mapping[str, str]) -> list[Finding]:
    of_starts = _worthwhile([*start_queue(fixes), *crowded_starts(fixes)])
    found = [*of_starts, *_worthwhile(full_slots(fixes))]
    explained = np.zeros(len(fixes.columns))
    for finding, cost in (*timeouts(fixes), *slow_programs(fixes), *slow_tasks(fixes)):
        if _worthwhile([finding]):
            found.append(finding)
            explained += cost
    found += _worthwhile(stragglers(fixes, explained))
    backends = {each.key: place for place, its in enumerate(by_backend.values()) for each in its}
    of_rollouts = np.array([backends.get(each.key, -1) for each in fixes.rollouts])
    for place, where in enumerate(places.values()):
        found += _unexplained(constant_phases(fixes, of_rollouts == place, where), of_starts)
    found += _by_saving(_unexplained(largest_phases(fixes), found))[:1]
    return _by_saving(found)


def _worthwhile(findings: Iterable[Finding]) -> list[Finding]:
    return [each for each in findings if _saved(each) >= WORTH_CHANGING]


def _unexplained(general: Iterable[Finding], specific: Sequence[Finding]) -> list[Finding]:
    """Those of which the specific findings in the same phase would save under half."""
    return [
        each
        for each in _worthwhile(general)
        if 2 * sum(_saved(other) for other in specific if other.phase == each.phase) < _saved(each)
    ]


def _by_saving(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=_saved, reverse=True)


def _saved(finding: Finding) -> float:
    return finding.saved or 0
