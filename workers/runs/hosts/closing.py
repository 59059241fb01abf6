"""Ends a shared run: waits for the hosts that live, and clears up after those that died."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from measurements.errors import InputError
from measurements.models import LoadHost, Participant, Run
from measurements.recorded.leaks import MOST_NAMED
from workers.probes.assignments import RemoveLeftovers
from workers.probes.probe_process import ProbeFailed
from workers.runs.backends import prefix_of, spec_of
from workers.runs.hosts.membership import Membership, State
from workers.runs.probing import log_notices, perform
from workers.runs.recorder import RunTakenAway


def close_shared_run(run: Run, membership: Membership, lock: int) -> str:
    """Returns why the run is not whole, or a blank."""
    membership.become(State.ENDING)
    membership.await_others()
    if not (participant := run.participants.first()):
        raise RunTakenAway
    _add_leaks(participant, membership.hosts)
    doubts = [
        f"Sandboxes of {each.name} may remain, since {doubt}; its worker removes them when it next starts"
        for each in membership.hosts
        if each.state == State.DEAD and (doubt := _sweep_for(each, participant, lock))
    ]
    membership.become(State.LEFT)
    return membership.fault and ". ".join([f"{membership.fault}, so part of the load is missing", *doubts])


def _add_leaks(participant: Participant, hosts: list[LoadHost]) -> None:
    if count := sum(each.leaked_sandboxes for each in hosts):
        facts = participant.facts
        names = [*facts.leaked_names, *(name for each in hosts for name in each.leaked_names)]
        leaks = {"leaked_sandboxes": facts.leaked_sandboxes + count, "leaked_names": names[:MOST_NAMED]}
        participant.recorded_facts |= leaks
        participant.save(update_fields=["recorded_facts"])


def _sweep_for(dead: LoadHost, participant: Participant, lock: int) -> str:
    """Returns why they are not known to be gone. Its journal died with it, so only a list can find them."""
    has_list = participant.teardown_verified or participant.facts.has_unverified_teardowns
    if not (participant.backend and has_list):
        return "the backend cannot list them"
    try:
        spec = spec_of(participant.backend)
        with TemporaryDirectory() as folder:
            site = replace(
                spec.site, folder=Path(folder), prefix=prefix_of(participant.backend, dead.installation)
            )
            faults = perform(RemoveLeftovers([replace(spec, site=site)]), lock, log_notices, lambda: False)
    except (InputError, ProbeFailed) as failure:
        return str(failure)
    return "; ".join(faults.values())
