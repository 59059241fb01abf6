"""A workload that starts from a job has the job's commands in place of those that envtax timed."""

from measurements.jobs.audit import Audit
from measurements.samples import Case
from measurements.selection.results import Results
from measurements.statistics.costs import Costs
from measurements.tax.profile import JobProfile, Profile
from measurements.tax.work import LowestMean

# The formula has no place for a job's set-up, which like its verifier runs once in a rollout.
_ONCE = ("setup", "verify")


def with_recorded_work(profile: Profile, audit: Audit, results: Results, case: Case, own: str) -> Profile:
    """On the backend `own` they take their recorded time. Where it was not measured, on the quickest."""
    measured = {
        each.name: costs
        for each in results.unnarrowed.of(case)
        if each.summary and (costs := each.summary.costs) and costs.has_success
    }
    if not (measured and records_work(audit)):
        return profile
    added = {name: _added_seconds(profile, audit, costs) for name, costs in measured.items()}
    return JobProfile(**profile.model_dump(), added_seconds=added.get(own, max(added.values())))


def records_work(audit: Audit) -> bool:
    """A log of totals has only the times of each step's slowest rollout."""
    return not (audit.has_only_totals or audit.mean_seconds.keys().isdisjoint(("exec", *_ONCE)))


def _added_seconds(profile: Profile, audit: Audit, costs: Costs) -> float:
    recorded, own = audit.mean_seconds, audit.profile
    added = sum(recorded.get(phase, 0) for phase in _ONCE)
    if "verify" in recorded and costs.verify_ms:
        added -= LowestMean("", costs, costs.verify_ms).seconds
    if "exec" in recorded:
        commands = own.get("turns", profile.turns) * (own.get("commands_per_turn") or 1)
        added += recorded["exec"] / commands * profile.turns * profile.commands_per_turn
        added -= profile.commands(costs) * LowestMean("", costs, costs.exec_ms).seconds
    return added
