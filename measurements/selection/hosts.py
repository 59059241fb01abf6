"""From a backend's capacity to the hosts that a training loop needs."""

import math
from dataclasses import dataclass

from measurements.models import Participant
from measurements.recorded.capacity import Search
from measurements.selection.likeness import differences
from measurements.selection.taxes import Taxed, Taxes
from measurements.tax.savings import sandboxes_needed

COLD_SHARE = "cold share"


@dataclass(frozen=True)
class HostsNeeded:
    searched: Participant
    search: Search
    in_flight: int | None
    """None for asynchronous training at an unknown rate."""
    unlike: list[str]
    """The conditions in which the search differs from the result that the tax is from."""

    @property
    def hosts(self) -> int | None:
        return None if self.in_flight is None else self.search.hosts_needed(self.in_flight)


def hosts_needed(taxes: Taxes, rollouts_a_minute: float | None) -> dict[Taxed, HostsNeeded]:
    """For each backend that has both a tax and a capacity."""
    searches = {each.name: each.search for each in taxes.results.backends}
    found = {}
    for each in taxes.taxed:
        searched, measured = searches[each.result.name], each.result.participant
        if not (searched and (search := searched.run.conditions.capacity_search)):
            continue
        in_flight: int | None = taxes.asked.rollouts
        if in_flight == 1:
            in_flight = None if rollouts_a_minute is None else sandboxes_needed(each.tax, rollouts_a_minute)
        unlike = [*differences(measured, searched, None)]
        unlike += ["options"] * ((measured.driver, measured.options) != (searched.driver, searched.options))
        searched_share = search.attempts[0].case.cold_share if search.attempts else 0
        unlike += [COLD_SHARE] * (not math.isclose(searched_share, each.tax.profile.cold_share, abs_tol=1e-4))
        found[each] = HostsNeeded(searched, search, in_flight, unlike)
    return found
