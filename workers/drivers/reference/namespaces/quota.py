"""The process that moves elastic quotas after their sandboxes' use: up at once, and down by small steps."""

import pickle
import select
import sys
import time
from contextlib import suppress

from workers.drivers.reference.namespaces.messages import MESSAGE_BYTES, Bounds
from workers.host.cgroups import Demand, Group, Size
from workers.host.helper_channel import owner_channel, report_ready
from workers.host.hierarchies import Hierarchies

SAMPLE_SECONDS = 0.2  # as WeEnv reports
CROWDED = 0.8  # use above this share of a quota is about to reach it
ROOMY = 0.4  # below this share, a quota that has just doubled was not needed
GROWTH = 2  # a quota hides the true demand, so it is searched for by doubling
SHRINKAGE = 0.95  # halves in under three seconds, and so outlasts a short wait for the model


def next_quota(quota: float, used: float, least: float, most: float) -> float:
    if used >= CROWDED * quota:
        return min(quota * GROWTH, most)
    if used < ROOMY * quota:
        return max(quota * SHRINKAGE, least)
    return quota


class ElasticQuota:
    def __init__(self, group: Group, bounds: Bounds, now: float) -> None:
        self._group, self._bounds, self._size = group, bounds, bounds.least
        self._demand, self.sampled_at = group.demand(), now

    def adjust(self, now: float) -> None:
        demand, size, (_, least, most) = self._group.demand(), self._size, self._bounds
        wanted = Size(
            next_quota(size.cpus, self._cpus_used(demand, now), least.cpus, most.cpus),
            int(next_quota(size.memory_bytes, demand.memory_bytes, least.memory_bytes, most.memory_bytes)),
        )
        self._demand, self.sampled_at = demand, now
        if wanted != size:
            self._group.limit(wanted, most.memory_bytes)
            self._size = wanted

    def _cpus_used(self, demand: Demand, now: float) -> float:
        if demand.throttled_periods > self._demand.throttled_periods:
            return self._size.cpus  # it ran into the quota, even if only late in the sample
        return (demand.cpu_seconds - self._demand.cpu_seconds) / (now - self.sampled_at)


def main(cgroups: Hierarchies) -> None:
    channel = owner_channel()
    report_ready(channel)
    quotas: dict[str, ElasticQuota] = {}
    while True:
        due = min((quota.sampled_at + SAMPLE_SECONDS for quota in quotas.values()), default=None)
        if select.select([channel], [], [], None if due is None else max(due - time.monotonic(), 0))[0]:
            if not (message := channel.recv(MESSAGE_BYTES)):
                return
            bounds: Bounds = pickle.loads(message)
            with suppress(OSError):  # it is already gone
                quotas[bounds.name] = ElasticQuota(Group(cgroups, bounds.name), bounds, time.monotonic())
        for name, quota in list(quotas.items()):
            if (now := time.monotonic()) >= quota.sampled_at + SAMPLE_SECONDS:
                try:
                    quota.adjust(now)
                except OSError:
                    if name not in cgroups.names(name):
                        del quotas[name]
                    quota.sampled_at = now


if __name__ == "__main__":
    main(pickle.loads(bytes.fromhex(sys.argv[1])))
