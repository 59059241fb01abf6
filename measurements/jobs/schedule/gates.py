"""The slots and the start limit. Each is a heap of the moments at which its places come free."""

from heapq import heapreplace

import numpy as np

from measurements.jobs.schedule.schedule import JobSchedule


class Gates:
    def __init__(self, schedule: JobSchedule) -> None:
        starting = schedule.seconds["startup"]
        others = sum(its for phase, its in schedule.seconds.items() if phase != "startup")
        lead = np.minimum(schedule.columns.lead[schedule.rows], others)
        self._schedule = schedule
        self._times: list[list[float]] = [each.tolist() for each in (lead, starting, others - lead)]
        self._slots: list[float] = []
        self._starts: list[float] = []
        self.begins: list[float] = []
        self.served: list[float] = []
        """When each start got its turn."""
        self.ends: list[float] = []

    def reset(self, rollouts: int) -> None:
        """All places are free at time 0. With a place for each rollout, none ever waits."""
        limits = self._schedule.limits
        self._slots = [0.0] * min(limits.slots or rollouts, rollouts)
        self._starts = [-np.inf] * min(limits.starts or rollouts, rollouts)

    def admit(self, first: int, last: int, asked: float, head_start: float = 0) -> None:
        """Runs these rollouts, first come first served. The first is launched at `asked`, and a step's pool
        begins to fill `head_start` before that."""
        slots, starts, begins, served, ends = self._slots, self._starts, self.begins, self.served, self.ends
        schedule = self._schedule
        launch, handover, pool = schedule.launch_seconds, schedule.handover_seconds, schedule.pool
        filled, is_refilled = asked - head_start, not schedule.has_barrier
        for lead, starting, rest in zip(*(each[first:last] for each in self._times), strict=True):
            begin = slots[0] if slots[0] > asked else asked
            turn = ready = begin + lead
            if starting:
                if pool and is_refilled:
                    turn = begins[-pool] if len(begins) >= pool else turn
                elif pool and len(begins) - first < pool:
                    turn = filled
                if starts[0] > turn:
                    turn = starts[0]
                heapreplace(starts, turn + starting)
                if turn + starting > ready:
                    ready = turn + starting
            heapreplace(slots, ready + rest + handover)
            begins.append(begin)
            served.append(turn)
            ends.append(ready + rest)
            asked += launch
